// Finds the images that markup or an attribute has made load, which the monitor does not intercept.

import { listIndexedRoots } from "./alert_index.js";
import { queryEndListener } from "./monitor_client.js";

/** The source of each image that was loading before the action, or that is tracked. @type {WeakMap<Element, string>} */
const knownSources = new WeakMap();

/** @param {HTMLImageElement} image */
const getSource = (image) => `${image.src} ${image.srcset}`;

/** A lazy image outside the viewport may never load. @param {HTMLImageElement} image */
function isDeferred(image) {
  if (image.loading !== "lazy") return false;
  const { top, bottom, left, right } = image.getBoundingClientRect();
  return !image.checkVisibility() || bottom < 0 || top > innerHeight || right < 0 || left > innerWidth;
}

const listNewLoadingImages = () =>
  listIndexedRoots()
    .flatMap((root) => [...(root instanceof Document ? root.images : root.querySelectorAll("img"))])
    .filter((image) => !image.complete && knownSources.get(image) !== getSource(image) && !isDeferred(image));

export function ignoreLoadingImages() {
  for (const image of listNewLoadingImages()) knownSources.set(image, getSource(image));
}

/** Makes the monitor track each new load that the page listens for. Returns whether there was one. */
export function trackLoadingImages() {
  const trackedImages = listNewLoadingImages().filter((image) => queryEndListener(image, "image"));
  for (const image of trackedImages) knownSources.set(image, getSource(image));
  return trackedImages.length > 0;
}
