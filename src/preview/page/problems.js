// Errors, as cards over the last good map.

/** @import {Problem} from "./api.js" */
import { find, make } from "./dom.js";

/** An excerpt has at most this many bytes before the place. Past that, columns no longer line up. */
const CONTEXT = 200;

/** @type {Record<"file" | "frame", Problem[]>} */
const current = { file: [], frame: [] };

/**
 * Replaces the problems from one source.
 * @param {keyof typeof current} source
 * @param {Problem[]} problems
 */
export function report(source, problems) {
  if (problems.length === 0 && current[source].length === 0) return;
  current[source] = problems;
  find("problems", HTMLElement).replaceChildren(...[...current.file, ...current.frame].map(card));
}

/** @param {Problem} problem */
function card({ message, file, line, column = 1, excerpt, help }) {
  const parts = [make("strong", {}, message)];
  if (file) parts.push(make("p", {}, line ? `${file}, line ${line}, column ${column}` : file));
  if (excerpt) parts.push(make("pre", {}, ...marked(excerpt, column)));
  if (help) parts.push(make("p", {}, help));
  return make("div", { className: "problem card" }, ...parts);
}

/**
 * A line of source, with the word at a column underlined.
 * @param {string} text
 * @param {number} column Counts characters from 1.
 */
function marked(text, column) {
  const before = [...text].slice(0, column - 1).join("");
  if (new TextEncoder().encode(before).length >= CONTEXT) return [text];
  const rest = text.slice(before.length);
  const word = /^([\p{L}\p{N}_]+|.?)/u.exec(rest)?.[0] ?? "";
  return [before, make("mark", {}, word), rest.slice(word.length)];
}
