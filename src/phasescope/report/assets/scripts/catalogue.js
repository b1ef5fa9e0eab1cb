// Every example of a probe by its row, whether or not it is drawn.
"use strict";

const ints = (packed) => packed && unpack(packed, Int32Array);

/** Where a row stands among increasing `rows`, or −1. */
function placeOf(rows, row) {
  const place = nearestIndex(rows, row);
  return rows[place] === row ? place : -1;
}

class Catalogue {
  constructor(run) {
    const { codes, listed, neighbours, scores, ...rest } = run.catalogue ?? { queries: null };
    Object.assign(this, rest, DATA.names.find(({ runs }) => runs.includes(run.index)));
    Object.assign(this, { run, codes: ints(codes), listed: ints(listed), neighbours: ints(neighbours) });
    if (!scores) return;
    const [rows, answers, ranks] = [scores.rows, scores.answers, scores.ranks].map(ints);
    this.scores = { rows, answers, ranks, steps: stepLists[scores.steps], values: unpack(scores.values, Float32Array) };
  }

  /** Its number among the queries, the documents or all rows. */
  numberOf(row) {
    if (this.queries === null) return `row ${row}`;
    return row < this.queries ? `query ${row}` : `document ${row - this.queries}`;
  }

  nameOf(row) {
    return this.texts[row] || this.numberOf(row);
  }

  classOf(row) {
    return this.run.classNames[this.codes?.[row]];
  }

  /** Its nearest rows at one of `steps`, and whether each is right. Null if the page lacks them. */
  nearestTo(row, moment) {
    const place = placeOf(this.listed, row);
    if (place < 0) return null;
    const k = this.neighbours.length / this.steps.length / this.listed.length;
    const start = k * (moment * this.listed.length + place);
    return [...this.neighbours.subarray(start, start + k)].filter((code) => code >= 0).map((code) => ({ row: code >> 1, right: code % 2 === 1 }));
  }

  /** Its right answer, its rank at each of `steps`, and its score over time. Null if it has none. */
  scoreOf(row) {
    const place = this.scores?.rows.indexOf(row) ?? -1;
    if (place < 0) return null;
    const { rows, answers, ranks, steps, values } = this.scores;
    const own = values.subarray(place * steps.length, (place + 1) * steps.length);
    if (!own.every(Number.isFinite)) return null;
    return { answer: answers?.[place], ranks: ranks && this.steps.map((_, moment) => ranks[moment * rows.length + place]), steps, values: own };
  }

  /** The rows whose text, id, number or class holds all the words. An exact match comes first. */
  search(query) {
    const labelsOf = (row) => [this.texts[row], this.keys[row], this.numberOf(row), `${row}`, this.classOf(row)];
    this.lines ??= Array.from({ length: this.count }, (_, row) => `\n${labelsOf(row).join("\n")}\n`.toLowerCase());
    const wanted = query.trim().toLowerCase();
    const [words, outline] = [wanted.split(/\s+/), new Set(this.outline)];
    const found = [...this.lines.keys()].filter((row) => words.every((word) => this.lines[row].includes(word)) && !outline.has(row));
    const fit = (row) => this.lines[row].startsWith(`\n${wanted}\n`) + this.lines[row].includes(`\n${wanted}\n`) + this.lines[row].includes(wanted);
    return found.map((row) => [fit(row), row]).sort(([a], [b]) => b - a).map(([, row]) => row);
  }
}

const catalogues = DATA.runs.map((run) => run.cloud && new Catalogue(run));
