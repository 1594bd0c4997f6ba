// Play: one request a frame, never two in flight. Speed is steps per frame.
import { frame, reconnect, request, routine } from "./requests.js";
import { inTab } from "./storage.js";

const button = document.getElementById("play");
const speed = document.getElementById("speed");
const SPEED_KEY = "rholab.speed";
// A slow frame must not make the next one larger still.
const LONGEST_FRAME_SECONDS = 0.1;
let playing = null;
let isHeld = false;

export const isPlaying = () => playing !== null;
const isAtRecordedEnd = () => "recorded" in frame().dataset && !("past" in frame().dataset);
const painted = () => new Promise(requestAnimationFrame);

export function pause() {
  playing = null;
  isHeld = false;
  if (button) button.textContent = "Play";
}

/** Stop Play until `release`, as while a dialog is open. A `pause` in between stops it for good. */
export function hold() {
  if (!isPlaying()) return;
  pause();
  isHeld = true;
}

export function release() {
  if (isHeld) play();
}

async function play() {
  const mine = (playing = Symbol());
  isHeld = false;
  button.textContent = "Pause";
  if (isAtRecordedEnd()) await request("GET", "frame?step=0");
  let [owed, before] = [1, await painted()];
  while (playing === mine) {
    const count = Math.floor(owed);
    owed -= count;
    // Asked for first: a reply that comes after the next refresh must not wait for another.
    const refreshed = painted();
    const status = count ? await request("POST", `steps?count=${count}`, { source: routine }) : 200;
    if (!status) await reconnect();
    else if (status >= 400 || "diverged" in frame().dataset || isAtRecordedEnd()) pause();
    const now = await refreshed;
    owed += speed.value * Math.min((now - before) / 1000, LONGEST_FRAME_SECONDS);
    before = now;
  }
  button.dispatchEvent(new Event("player:paused", { bubbles: true }));
}

export function changeSpeed(by) {
  if (!speed) return;
  speed.selectedIndex = Math.min(Math.max(speed.selectedIndex + by, 0), speed.length - 1);
  speed.dispatchEvent(new Event("change"));
}

if (button) {
  const calm = matchMedia("(prefers-reduced-motion: reduce)").matches;
  speed.value = inTab.getItem(SPEED_KEY) ?? (calm ? "1" : speed.value);
  speed.addEventListener("change", () => inTab.setItem(SPEED_KEY, speed.value));
  button.addEventListener("click", () => (isPlaying() ? pause() : play()));
  addEventListener("pagehide", pause);
}
