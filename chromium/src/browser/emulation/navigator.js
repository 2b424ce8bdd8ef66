/* exported patchNavigator */

/**
 * Makes `navigator` agree with the user agent. It runs before the first script, and leaves no name behind.
 * @param {string | null} platform
 * @param {boolean} hasClientHints
 */
function patchNavigator(platform, hasClientHints) {
  const prototype = Object.getPrototypeOf(navigator);
  if (!hasClientHints) {
    Reflect.deleteProperty(prototype, 'userAgentData');
    Reflect.deleteProperty(globalThis, 'NavigatorUAData');
  }
  const nativeGetter = Object.getOwnPropertyDescriptor(prototype, 'platform')?.get;
  if (platform && nativeGetter) {
    // A proxy of a native function still prints as native code.
    Object.defineProperty(prototype, 'platform', { get: new Proxy(nativeGetter, { apply: () => platform }) });
  }
}
