// Reports that the page has accessed the files of a drop. Many pages cancel every drop and ignore its files,
// so the event alone does not show that an upload took effect.

import { dispatchNativeEvent, eventBus, interceptProperty, NativeEvent } from "./natives.js";

/** @param {() => any} callNative */
function reportAccess(callNative) {
  const result = callNative();
  // The files are empty or null until the drop.
  if (result && result.length !== 0)
    dispatchNativeEvent(eventBus, new NativeEvent("fumehood:files-accessed"));
  return result;
}

export function instrumentDroppedFiles() {
  interceptProperty(DataTransfer.prototype, "files", reportAccess, "get");
  for (const method of ["getAsFile", "webkitGetAsEntry", "getAsFileSystemHandle"])
    interceptProperty(DataTransferItem.prototype, method, reportAccess);
}
