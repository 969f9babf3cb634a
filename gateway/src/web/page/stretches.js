// Lists of stretches of time, each in rising order and without overlaps.

/** @param {Stretch[]} stretches @param {number} time */
export function stretchAt(stretches, time) {
  let [low, high] = [0, stretches.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (stretches[middle].to <= time) low = middle + 1;
    else high = middle;
  }
  return stretches[low]?.from <= time ? stretches[low] : null;
}

/** @param {Stretch[]} stretches @param {number} time */
export const classAt = (stretches, time) => stretchAt(stretches, time)?.class ?? null;

/** Cuts stretches wherever one of the others begins or ends. @param {Stretch[]} stretches @param {Stretch[]} others */
export function split(stretches, others) {
  const edges = [...new Set([...stretches, ...others].flatMap((it) => [it.from, it.to]))].sort((a, b) => a - b);
  return edges.flatMap((from, place) => {
    const whole = stretchAt(stretches, from);
    return whole ? [{ from, to: edges[place + 1], class: whole.class }] : [];
  });
}

/** Joins neighbours of one class. @param {Stretch[]} stretches */
export function joined(stretches) {
  /** @type {Stretch[]} */
  const runs = [];
  for (const stretch of stretches) {
    const last = runs.at(-1);
    if (last?.to === stretch.from && last.class === stretch.class) last.to = stretch.to;
    else runs.push({ ...stretch });
  }
  return runs;
}
