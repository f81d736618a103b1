// Cancellable timers.

/** Resolves after `milliseconds`, or rejects with the reason of `signal` as soon as it aborts. */
export function sleep(milliseconds, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const onAbort = () => reject(signal.reason);
    signal.addEventListener("abort", onAbort);
    setTimeout(() => resolve(signal.removeEventListener("abort", onAbort)), milliseconds);
  });
}

/** Calls `callback` every `milliseconds` until `element` is removed from the document. */
export function setIntervalWhileConnected(element, milliseconds, callback) {
  const timer = setInterval(() => (element.isConnected ? callback() : clearInterval(timer)), milliseconds);
}
