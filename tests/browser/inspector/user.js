// What a test does in the inspector's page.
const until = async (what, probe) => {
  for (const end = Date.now() + 20_000; Date.now() < end; await new Promise(requestAnimationFrame)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what} in: ${document.body.innerText}`);
};
const all = (selector, text = '') =>
  [...document.querySelectorAll(selector)].filter((element) => element.textContent.includes(text));
const see = (selector, text) => until(`${selector} ${text}`, () => all(selector, text)[0]);
const gone = (selector, text) => until(`no ${selector} ${text}`, () => !all(selector, text).length);
const mouse = (element, type, more) =>
  element.dispatchEvent(new MouseEvent(type, { bubbles: true, detail: 1, ...more }));
const click = async (selector, text) => {
  const element = await see(selector, text);
  mouse(element, 'mousedown');
  element.click();
};
const key = (element, key) =>
  ['keydown', 'keyup'].map((type) =>
    element.dispatchEvent(new KeyboardEvent(type, { key, bubbles: true, cancelable: true })),
  );
const enter = async (selector, value) => {
  const field = Object.assign(await see(selector), { value });
  field.dispatchEvent(new Event('input'));
  field.form?.requestSubmit();
};
// Clicks a point of the page on show, which is 800 pixels wide.
const point = async (x, y) => {
  const picture = await until('a picture', () => all('.screen img').find((image) => image.naturalWidth));
  const box = picture.getBoundingClientRect();
  for (const type of ['mousedown', 'mouseup'])
    mouse(picture, type, { clientX: box.x + (x * box.width) / 800, clientY: box.y + (y * box.width) / 800 });
  return picture;
};
