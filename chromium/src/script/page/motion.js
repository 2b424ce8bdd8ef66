// Telling whether an animation can move an element. Many pages always run one that cannot, such as a spinner.

/* global drawnLine, Ui */
/* exported mayBeMoving */

/** A keyframe has these keys besides the properties that it animates. */
const KEYFRAME_SETTINGS = new Set(['offset', 'computedOffset', 'easing', 'composite']);
const PAINTS_ONLY = /^(opacity|filter|fill|stroke.*|background.*|outline.*|.*Shadow|color|.*Color)$/;
/** These move an element and what is in it, and leave the layout around it as it is. */
const MOVES_OWN_ELEMENT = /^(transform.*|translate|rotate|scale)$/;

/** @param {Element} element */
function mayBeMoving(element) {
  const line = new Set(drawnLine(element));
  const roots = new Set([...line].map((outer) => Ui.root(outer)));
  const animations = [...roots].flatMap((root) => /** @type {Document | ShadowRoot} */ (root).getAnimations());
  return animations.some((animation) => animation.playState === 'running' && canMove(animation.effect, line));
}

/** @param {AnimationEffect | null} effect @param {Set<Element>} line an element and those around it */
function canMove(effect, line) {
  if (!(effect instanceof KeyframeEffect) || !effect.target) return false;
  const isOnLine = line.has(effect.target) && !effect.pseudoElement;
  const properties = effect.getKeyframes().flatMap(Object.keys);
  return properties.some((name) => {
    if (KEYFRAME_SETTINGS.has(name) || PAINTS_ONLY.test(name)) return false;
    return isOnLine || !MOVES_OWN_ELEMENT.test(name);
  });
}
