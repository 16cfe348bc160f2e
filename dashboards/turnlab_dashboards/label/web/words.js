// Where a text may be cut, in any script.

const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}]/u;

// The offsets at which its second and later words start.
export function gaps(text) {
  const found = new Set();
  for (const space of text.matchAll(/(?<=\S)\s+(?=\S)/g)) found.add(space.index + space[0].length);
  if (UNSPACED.test(text)) {
    for (const { index, segment, isWordLike } of segmenter.segment(text)) {
      if (isWordLike && UNSPACED.test(segment) && text.slice(0, index).trim()) found.add(index);
    }
  }
  return [...found].sort((a, b) => a - b);
}

export const followsPunctuation = (text, gap) =>
  /\p{P}\s*$/u.test(text.slice(Math.max(gap - 8, 0), gap));
