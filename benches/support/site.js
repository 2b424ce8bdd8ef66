// Fetches the items numbered from `first`, some at a time.
self.burst = (first, count, size, parallel = 32) => {
  let next = first;
  const one = (n) => fetch(`/item?n=${n}&size=${size}`).then((response) => response.body.pipeTo(new WritableStream()));
  return Promise.all(
    Array.from({ length: parallel }, async () => {
      while (next < first + count) await one(next++);
    }),
  );
};

const answer = (target) => new Promise((resolve) => target.addEventListener('message', resolve, { once: true }));

// The same in a frame of another site, which is removed at once afterwards.
self.burstInFrame = async (site, ...load) => {
  const frame = Object.assign(document.createElement('iframe'), { src: site });
  await new Promise((resolve) => document.body.append(Object.assign(frame, { onload: resolve })));
  frame.contentWindow.postMessage(load, '*');
  await answer(self);
  frame.remove();
};

self.burstInWorker = async (...load) => {
  const worker = new Worker('/site.js');
  worker.postMessage(load);
  await answer(worker);
  worker.terminate();
};

self.addEventListener('message', async ({ data, source }) => {
  if (!Array.isArray(data)) return;
  await self.burst(...data);
  (source ?? self).postMessage('done', { targetOrigin: '*' });
});
