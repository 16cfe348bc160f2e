// Plays the segment at the cursor.

import { getBlob } from "./server.js";
import { currentTurn, state } from "./state.js";

const player = document.body.appendChild(new Audio());
let playing;

// The same key stops it.
export async function play() {
  const { id: turn, segments } = currentTurn();
  // The server counts characters, where a string's length counts UTF-16 units.
  const length = (count) =>
    segments.slice(0, count).reduce((sum, { text }) => sum + [...text].length, 0);
  const asked = { turn, start: length(state.segment), end: length(state.segment + 1) };
  if (!player.paused && playing === JSON.stringify(asked)) return player.pause();
  const sound = await getBlob("sound", asked);
  URL.revokeObjectURL(player.src);
  [player.src, playing] = [URL.createObjectURL(sound), JSON.stringify(asked)];
  await player.play();
}
