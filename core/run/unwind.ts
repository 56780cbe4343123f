// Code that the inspector breaks off runs no `finally` block, not even Node's own around a timer, a tick or an immediate. Node then
// finds its stack of async contexts corrupted, and aborts. So their work is done beforehand, while that code is interrupted.
import { executionAsyncResource } from 'node:async_hooks';

/** Throws if this version of Node offers no way to do it. */
export function leaveAsyncContexts(): void {
  const resource = executionAsyncResource();
  // Node goes back to an immediate that did not return, and cannot step over one that is marked as run.
  if ('_onImmediate' in resource) Object.assign(resource, { _destroyed: false, _onImmediate: () => undefined });
  // Node leaves all contexts once an uncaught error has been handled. The capture keeps this one from the listeners.
  process.setUncaughtExceptionCaptureCallback(null);
  process.setUncaughtExceptionCaptureCallback(() => undefined);
  try {
    (process as unknown as { _fatalException(error: Error): void })._fatalException(new Error('code that did not return is broken off'));
  } finally {
    process.setUncaughtExceptionCaptureCallback(null);
  }
}
