// Assigns each row a fingerprint, which changes when its nodes are reused for another record.

import { canIdentifyRow, hashText, maskVolatile, VALUE_KIND } from "./row_values.js";
import { clearRowCaches, listPeers, readRow } from "./rows.js";

/** @typedef {import("./rows.js").Row} Row */
/** @typedef {{ rows: string[][], keyCounts: Map<string, number> }} Neighborhood Includes the row itself. */
/**
 * `neighborhood` is set while the values that are not volatile distinguish the row. `seed` changes with each
 * edit, so that another row with the values from before the edit gets another fingerprint.
 * @typedef {{ fingerprint: number, seed: number, values: string[], neighborhood: Neighborhood | null, readAt: number }} Identity
 */

/** A row is compared with at least this many siblings on each side, which bounds the cost in a long table. */
export const PEER_DISTANCE = 50;
const CLOCK_TIME = /(?<![\d:])(\d{1,3}):([0-5]\d)(?![\d:])/g;
/** A page may update a timer this much later than the time that it shows. */
const CLOCK_TOLERANCE_SECONDS = 10;

/** @type {WeakMap<Row, Identity>} */
const identities = new WeakMap();
/** The rows that have been read in this call. @type {Set<Row>} */
const currentRows = new Set();
/** @type {Map<Element, Neighborhood>} */
const neighborhoods = new Map();

export function clearIdentityCaches() {
  clearRowCaches();
  currentRows.clear();
  neighborhoods.clear();
}

/** @param {Row} row @returns {Identity} */
export function getIdentity(row) {
  const previous = identities.get(row);
  if (previous && currentRows.has(row)) return previous;
  currentRows.add(row);
  const values = readRow(row);
  // An inferred row is often a form field's wrapper, in which a validation message may appear.
  if (previous && row.kind === "inferred" && hasOnlyAdditions(previous.values, values)) return previous;
  const seed = previous?.seed ?? 0;
  const identity = {
    fingerprint: 0,
    seed,
    values,
    neighborhood: findNeighborhood(row, values),
    readAt: Date.now(),
  };
  const isSame =
    previous && (areEqual(previous.values, values) || hasOnlyVolatileChanges(previous, identity));
  identity.fingerprint = isSame ? previous.fingerprint : hashText(values.join("\n"), seed);
  identities.set(row, identity);
  return identity;
}

/**
 * Assigns the fingerprint of `previous` to `row` with its current values.
 * @param {Row} row @param {Identity} previous
 */
export function restoreFingerprint(row, previous) {
  const values = readRow(row);
  const neighborhood = findNeighborhood(row, values);
  identities.set(row, {
    fingerprint: previous.fingerprint,
    seed: previous.seed + 1,
    values,
    neighborhood,
    readAt: Date.now(),
  });
}

/** @param {string[]} before @param {string[]} after */
const hasOnlyAdditions = (before, after) =>
  !areEqual(before, after) && canIdentifyRow(before) && includesAll(after, before);

/** @param {Identity} before @param {Identity} after */
const hasOnlyVolatileChanges = (before, after) =>
  before.neighborhood !== null &&
  after.neighborhood !== null &&
  getStableKey(before.values) === getStableKey(after.values) &&
  !isRenumberedPeer(before.values, after.values, before.neighborhood.rows) &&
  hasRemainingPeers(before.neighborhood, after.neighborhood) &&
  !hasClockJump(before, after);

/** False if most of the other rows are new, as on another page of the list. @param {Neighborhood} before @param {Neighborhood} after */
function hasRemainingPeers(before, after) {
  const remainingCount = [...before.keyCounts.keys()].filter((key) => after.keyCounts.has(key)).length - 1;
  return 2 * remainingCount >= Math.min(before.keyCounts.size, after.keyCounts.size) - 1;
}

/**
 * Whether a value such as `10:00` changed faster than a clock or a timer can, read as minutes and seconds.
 * @param {Identity} before @param {Identity} after
 */
function hasClockJump(before, after) {
  const [oldTimes, newTimes] = [before, after].map(({ values }) =>
    [...values.join("\n").matchAll(CLOCK_TIME)].map(([, major, minor]) => 60 * Number(major) + Number(minor)),
  );
  const maxChange = (after.readAt - before.readAt) / 1000 + CLOCK_TOLERANCE_SECONDS;
  return (
    oldTimes.length === newTimes.length &&
    oldTimes.some((time, index) => Math.abs(newTimes[index] - time) > maxChange)
  );
}

/** @param {string[]} values */
const getStableKey = (values) => values.map(maskVolatile).join("\n");

/** Null unless the row has volatile values and its other values distinguish it. @param {Row} row @param {string[]} values */
function findNeighborhood(row, values) {
  const masked = values.map(maskVolatile);
  if (areEqual(masked, values) || !canIdentifyRow(masked)) return null;
  let neighborhood = row.kind === "segment" ? undefined : neighborhoods.get(row.anchor);
  if (!neighborhood) {
    const sides = listPeers(row, 2 * PEER_DISTANCE);
    const rows = [values, ...sides.flat().map((peer) => readRow(peer))];
    const keyCounts = new Map();
    for (const key of rows.map(getStableKey)) keyCounts.set(key, (keyCounts.get(key) ?? 0) + 1);
    neighborhood = { rows, keyCounts };
    for (const peer of row.kind === "segment" ? [] : sides.flatMap((side) => side.slice(0, PEER_DISTANCE)))
      neighborhoods.set(peer.anchor, neighborhood);
  }
  return neighborhood.keyCounts.get(masked.join("\n")) === 1 ? neighborhood : null;
}

/**
 * Whether the row now has the values that a peer had, except for a leading row number, which stays with the node.
 * @param {string[]} before @param {string[]} after @param {string[][]} peersBefore
 */
export function isRenumberedPeer(before, after, peersBefore) {
  const numberIndex = after.findIndex((value) => value[0] === VALUE_KIND.text);
  if (!/^.#?\d{1,3}\.?$/.test(after[numberIndex] ?? "")) return false;
  const matchesAfter = (/** @type {string[]} */ values) =>
    values.length === after.length &&
    after.every(
      (value, index) => index === numberIndex || value === VALUE_KIND.edited || value === values[index],
    );
  return !matchesAfter(before) && peersBefore.some(matchesAfter);
}

/** @param {string[]} first @param {string[]} second */
export const areEqual = (first, second) =>
  first.length === second.length && first.every((value, index) => value === second[index]);

/** Whether `subset`, without its empty values, is a subsequence of `values`. @param {string[]} values @param {string[]} subset */
export function includesAll(values, subset) {
  let start = 0;
  return subset.every((value) => {
    if (value.length > 1) start = values.indexOf(value, start) + 1;
    return value.length === 1 || start > 0;
  });
}
