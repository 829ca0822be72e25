// The cache of images that the host has sent.

import { createElement } from "./dom.js";

/**
 * Resolve when `image` has loaded or failed. `decode()` is unsuitable: it does not resolve in a background tab.
 * @param {HTMLImageElement} image
 */
function waitForImage(image) {
  return new Promise((resolve) => {
    image.addEventListener("load", resolve);
    image.addEventListener("error", resolve);
  });
}

/** Image elements by name. Each request lists the cached names, so that the host sends an image only once. */
export class ImageCache {
  /** @type {Map<string, HTMLImageElement>} */
  #images = new Map();

  get names() {
    return [...this.#images.keys()];
  }

  /**
   * Add the PNG `buffers` of a reply, except those that are already cached.
   * @param {string[]} names
   * @param {DataView[]} buffers
   */
  addBuffers(names, buffers) {
    names.forEach((name, index) => {
      if (this.#images.has(name)) return;
      const blob = new Blob([/** @type {BlobPart} */ (buffers[index])], { type: "image/png" });
      this.addUrl(name, URL.createObjectURL(blob));
    });
  }

  /**
   * @param {string} name
   * @param {string} url
   */
  addUrl(name, url) {
    this.#images.set(name, createElement("img", { src: url, alt: "", draggable: "false" }));
  }

  /** @param {string} name */
  getImage(name) {
    const image = this.#images.get(name);
    if (!image) throw new Error(`The image ${name} is not in the cache.`);
    return image;
  }

  /**
   * Return the image as a CSS `url()` value.
   * @param {string} name
   */
  getCssUrl(name) {
    return `url("${this.getImage(name).src}")`;
  }

  /**
   * Resolve when the images `names` can be displayed without flicker.
   * @param {string[]} names
   */
  async waitUntilLoaded(names) {
    const loadingImages = names.map((name) => this.getImage(name)).filter((image) => !image.complete);
    await Promise.all(loadingImages.map(waitForImage));
  }

  /** @param {(name: string) => boolean} shouldEvict */
  evictImages(shouldEvict) {
    for (const [name, image] of this.#images) {
      if (!shouldEvict(name)) continue;
      URL.revokeObjectURL(image.src);
      this.#images.delete(name);
    }
  }
}
