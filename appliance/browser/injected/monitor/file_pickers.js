// Replaces the File System Access pickers, to which CDP cannot give a file. An open picker becomes a file
// input, and a saved file becomes a download. The page gets real handles, to copies in its private file system.

import { addCaptureListener, eventBus, interceptProperty } from "./natives.js";
import { trackPromise } from "./tasks.js";
import { beginWork } from "./work_tracker.js";

const COPIES_DIRECTORY = ".fumehood-pickers";
const globals = /** @type {any} */ (globalThis);
/** The streams whose file is downloaded when they close. @type {WeakMap<object, FileSystemFileHandle>} */
const handlesByStream = new WeakMap();
/** Keeps the files that are being copied from being downloaded. @type {WeakSet<FileSystemFileHandle>} */
const copyingHandles = new WeakSet();
let cancelPicker = () => {};

/** @type {(promise: Promise<any>) => Promise<any>} */
const trackTask = (promise) => trackPromise(promise, beginWork("task"));

async function createCopyDirectory() {
  const root = await navigator.storage.getDirectory();
  const copies = await root.getDirectoryHandle(COPIES_DIRECTORY, { create: true });
  return copies.getDirectoryHandle(crypto.randomUUID(), { create: true });
}

/** @param {FileSystemDirectoryHandle} root @param {File} file */
async function copyFile(root, file) {
  let directory = root;
  for (const name of file.webkitRelativePath.split("/").slice(0, -1))
    directory = await directory.getDirectoryHandle(name, { create: true });
  const handle = await directory.getFileHandle(file.name, { create: true });
  copyingHandles.add(handle);
  const stream = await handle.createWritable();
  copyingHandles.delete(handle);
  await stream.write(file);
  await stream.close();
  return handle;
}

/** @param {File[]} files */
const copyFiles = (files) =>
  Promise.all(files.map(async (file) => copyFile(await createCopyDirectory(), file)));

/** @param {File[]} files */
async function copyDirectory(files) {
  const root = await createCopyDirectory();
  for (const file of files) await copyFile(root, file);
  return root.getDirectoryHandle(files[0].webkitRelativePath.split("/")[0]);
}

/**
 * Opens a file chooser, and resolves to the result of `copy` for the uploaded files.
 * @param {{ multiple?: boolean, webkitdirectory?: boolean }} properties @param {(files: File[]) => Promise<unknown>} copy
 */
function chooseFiles(properties, copy) {
  cancelPicker();
  const input = Object.assign(document.createElement("input"), { type: "file", ...properties });
  return new Promise((resolve, reject) => {
    cancelPicker = () => reject(new DOMException("The user aborted a request.", "AbortError"));
    addCaptureListener(input, "change", () => resolve(trackTask(copy([...(input.files ?? [])]))));
    input.click();
  });
}

/** @param {any} options */
async function createSaveHandle(options) {
  const extension = Object.values(options?.types?.[0]?.accept ?? {}).flat()[0] ?? "";
  const name = String(options?.suggestedName || "download").replace(/[/\\]|^\.+$/g, "_");
  const directory = await createCopyDirectory();
  return directory.getFileHandle(name.includes(".") ? name : name + extension, { create: true });
}

/** @param {FileSystemFileHandle} handle */
async function downloadIfPicked(handle) {
  const path = await (await navigator.storage.getDirectory()).resolve(handle);
  if (path?.[0] !== COPIES_DIRECTORY) return;
  // An object URL lasts as long as its document, so the download can outlive this call.
  const href = URL.createObjectURL(await handle.getFile());
  Object.assign(document.createElement("a"), { href, download: handle.name }).click();
}

/** The native pickers reject a call without user activation, or from a cross-origin frame. */
function isPickerAllowed() {
  try {
    return navigator.userActivation.isActive && top?.origin === self.origin;
  } catch {
    return false;
  }
}

/** @param {string} name @param {(options: any) => Promise<unknown>} showPicker */
function replacePicker(name, showPicker) {
  interceptProperty(window, name, (callNative, _, [options]) =>
    isPickerAllowed() ? showPicker(options) : callNative(),
  );
}

/** @param {object} owner @param {string} name @param {(self: any, args: any[]) => object} getStream */
function downloadAfterClose(owner, name, getStream) {
  interceptProperty(owner, name, (callNative, self, args) => {
    const handle = handlesByStream.get(getStream(self, args));
    return handle ? trackTask(callNative().then(() => downloadIfPicked(handle))) : callNative();
  });
}

export function instrumentFilePickers() {
  // The pickers exist only in a secure context.
  if (!globals.showOpenFilePicker) return;
  replacePicker("showOpenFilePicker", (options) => chooseFiles({ multiple: options?.multiple }, copyFiles));
  replacePicker("showDirectoryPicker", () => chooseFiles({ webkitdirectory: true }, copyDirectory));
  replacePicker("showSaveFilePicker", (options) => trackTask(createSaveHandle(options)));
  // An action that ends without an upload has dismissed the picker.
  addCaptureListener(eventBus, "fumehood:mark-reported", () => cancelPicker());

  interceptProperty(FileSystemFileHandle.prototype, "createWritable", (callNative, handle) =>
    trackTask(callNative()).then((stream) => {
      if (!copyingHandles.has(handle)) handlesByStream.set(stream, handle);
      return stream;
    }),
  );
  interceptProperty(WritableStream.prototype, "getWriter", (callNative, stream) => {
    const [writer, handle] = [callNative(), handlesByStream.get(stream)];
    if (handle) handlesByStream.set(writer, handle);
    return writer;
  });
  for (const { prototype } of [FileSystemWritableFileStream, WritableStreamDefaultWriter])
    interceptProperty(prototype, "write", (callNative, self) =>
      handlesByStream.has(self) ? trackTask(callNative()) : callNative(),
    );
  downloadAfterClose(WritableStream.prototype, "close", (stream) => stream);
  downloadAfterClose(WritableStreamDefaultWriter.prototype, "close", (writer) => writer);
  downloadAfterClose(ReadableStream.prototype, "pipeTo", (_, [stream, options]) =>
    options?.preventClose ? null : stream,
  );
}
