// The map of neighbours: a flat layout of the neighbour graph, after UMAP (McInnes et al. 2018).
// Neighbours attract each other, and points drawn at random repel.
"use strict";

const FIRST_ROUNDS = 250;
const LATER_ROUNDS = 80;
const REPULSIONS = 4;
const FIRST_SPREAD = 6;

/** Moves the points `xy` towards their places. Point i takes steps in proportion to `mobility[i]`. */
function relax(xy, graph, mobility, rounds) {
  const count = mobility.length;
  const k = graph.length / count;
  let seed = 1;
  const anyPoint = () => (seed = (seed * 48271) % 2147483647) % count;
  for (let round = 0; round < rounds; round++) {
    const pace = 1 - round / rounds;
    for (let edge = 0; edge < graph.length; edge++) {
      // Nearer neighbours pull in more of the rounds.
      if ((round + edge) % (1 + ((edge % k) >> 2))) continue;
      const i = Math.floor(edge / k);
      for (let turn = 0; turn <= REPULSIONS; turn++) {
        const j = turn ? anyPoint() : graph[edge];
        const dx = xy[2 * i] - xy[2 * j];
        const dy = xy[2 * i + 1] - xy[2 * j + 1];
        const squared = dx * dx + dy * dy;
        // The pull fades at short range, so that a tight group still shows its separate dots.
        const force = (pace * (turn ? 2 / (0.1 + squared) : -squared / (0.5 + squared))) / (1 + squared);
        xy[2 * i] += mobility[i] * force * dx;
        xy[2 * i + 1] += mobility[i] * force * dy;
        if (turn) continue;
        xy[2 * j] -= mobility[j] * force * dx;
        xy[2 * j + 1] -= mobility[j] * force * dy;
      }
    }
  }
  return xy;
}

/** For each point, the share of its neighbours in `graph` that it did not have in `other`. */
function newNeighbours(graph, other, count) {
  const k = graph.length / count;
  return Float32Array.from({ length: count }, (_, i) => {
    const before = other.subarray(i * k, (i + 1) * k);
    return graph.subarray(i * k, (i + 1) * k).filter((j) => !before.includes(j)).length / k;
  });
}

/**
 * One layout for each graph. That of `graphs[anchor]` starts from the points `start`, and each
 * other from the layout beside it. A point that keeps all its neighbours stays where it is.
 */
async function layOut(graphs, anchor, start) {
  const count = start.length / 2;
  const breathe = () => new Promise((resume) => setTimeout(resume));
  const layouts = [];
  await breathe();
  layouts[anchor] = relax(start.map((v) => FIRST_SPREAD * v), graphs[anchor], new Float32Array(count).fill(1), FIRST_ROUNDS);
  for (const way of [-1, 1]) {
    for (let at = anchor + way; at in graphs; at += way) {
      await breathe();
      const mobility = newNeighbours(graphs[at], graphs[at - way], count);
      layouts[at] = relax(layouts[at - way].slice(), graphs[at], mobility, LATER_ROUNDS);
    }
  }
  return layouts;
}
