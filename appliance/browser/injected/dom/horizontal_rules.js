// Finds the horizontal lines that a box draws with a border, a thin background or a gradient.

/** @typedef {import("./visibility_state.js").Visibility} Visibility */
/** A horizontal line, or the horizontal extent and the center of a slanted one. @typedef {{ left: number, right: number, y: number }} Rule */

const MAX_THICKNESS_PX = 5;
/** The most that the band of a gradient may cover of the gradient's length. */
const MAX_BAND_RATIO = 0.25;
const COLOR_STOP = /([a-z]+\([^()]*\))((?: (?:calc\([^()]*\)|[^\s,()]+))*)(?=,|\)$)/g;

/** @param {string} color a computed value */
export const isTransparentColor = (color) => /^rgba\(.*, 0\)$|\/ 0\)$/.test(color);

/** Converts a computed length, percentage or sum of both to pixels. @param {string} value @param {number} size of 100% */
export const resolveLength = (value, size) =>
  [...value.replace(/- /g, "-").matchAll(/(-?[\d.]+)(%|px)/g)].reduce(
    (sum, [, amount, unit]) => sum + Number(amount) * (unit === "%" ? size / 100 : 1),
    0,
  );

/** Splits a computed value at the spaces outside `calc()`. @param {string} value @returns {string[]} */
export const splitLengths = (value) => value.match(/calc\([^()]*\)|[^\s,]+/g) ?? [];

/** Returns the lines that the borders or the background color of a box draw. @param {Pick<Visibility, "style" | "box" | "isSubtreeHidden">} visibility @returns {Rule[]} */
export function listBoxRules({ style, box, isSubtreeHidden }) {
  if (isSubtreeHidden || !box.width || style.visibility !== "visible") return [];
  const { left, right, top, bottom, height } = box;
  const [topWidth, bottomWidth, leftWidth] = ["top", "bottom", "left"].map((side) => {
    const width = Number.parseFloat(style.getPropertyValue(`border-${side}-width`));
    return width && !isTransparentColor(style.getPropertyValue(`border-${side}-color`)) ? width : 0;
  });
  if (height <= MAX_THICKNESS_PX) {
    const isFilled =
      height > 0 && (!isTransparentColor(style.backgroundColor) || style.backgroundImage !== "none");
    if (isFilled) return [{ left, right, y: top + height / 2 }];
  } else if (leftWidth) return [];
  return [
    ...(topWidth && topWidth <= MAX_THICKNESS_PX ? [{ left, right, y: top + topWidth / 2 }] : []),
    ...(bottomWidth && bottomWidth <= MAX_THICKNESS_PX ? [{ left, right, y: bottom - bottomWidth / 2 }] : []),
  ];
}

/** Returns the line of a gradient that is sized to a thin strip, or that has one narrow band. @param {CSSStyleDeclaration} style @param {DOMRect} box @returns {Rule[]} */
export function listGradientRules(style, box) {
  const image = /^linear-gradient\((?:[^()]|\([^()]*\))*\)/.exec(style.backgroundImage)?.[0];
  if (!image || style.backgroundClip === "text") return [];
  const [width, height] = [box.width, box.height].map((size, axis) => {
    const length = splitLengths(style.backgroundSize.split(",")[0])[axis] ?? "";
    return /\d/.test(length) ? resolveLength(length, size) : size;
  });
  const { backgroundRepeat } = style;
  const isRepeatedX = /^repeat(-x)?\b(?!-)/.test(backgroundRepeat) && width > 0;
  const left =
    box.left + (isRepeatedX ? 0 : resolveLength(style.backgroundPositionX.split(",")[0], box.width - width));
  const right = isRepeatedX ? box.right : left + width;
  const top = box.top + resolveLength(style.backgroundPositionY.split(",")[0], box.height - height);
  const stops = [...image.matchAll(COLOR_STOP)].map(([, color, positions]) => ({
    color: isTransparentColor(color) ? "" : color,
    offsets: splitLengths(positions).map((position) => resolveLength(position, height)),
  }));
  if (!stops.some(({ color }) => color)) return [];
  if (height <= MAX_THICKNESS_PX)
    return height && /^(no-repeat|repeat-x)/.test(backgroundRepeat)
      ? [{ left, right, y: top + height / 2 }]
      : [];
  if (/^linear-gradient\((to (left|right)|-?90deg|270deg),/.test(image)) return [];
  const isBand = (/** @type {{ color: string }} */ { color }) => color !== stops[0].color;
  const [firstIndex, lastIndex] = [stops.findIndex(isBand), stops.findLastIndex(isBand)];
  const start = stops[firstIndex - 1]?.offsets.at(-1);
  // A stop's offset is at least that of the stops before it.
  const end = Math.max(
    ...stops.slice(0, lastIndex + 1).flatMap(({ offsets }) => offsets),
    stops[lastIndex + 1]?.offsets[0] ?? height,
  );
  if (start === undefined || end - start > Math.max(MAX_BAND_RATIO * height, MAX_THICKNESS_PX)) return [];
  const isUpward = /^linear-gradient\((to top|0deg),/.test(image);
  return [{ left, right, y: top + (isUpward ? height - (start + end) / 2 : (start + end) / 2) }];
}
