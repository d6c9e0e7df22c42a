// The timeline's axis. A time is seconds since 1970 on the wall clock of the view's time zone, so
// it is read here as if it were UTC. In a file without times it is a row number.

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];
const TIME_STEPS = [
  ...[1, 5, 15, 30].flatMap((count) => [count, count * MINUTE]),
  ...[1, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 4, 7, 14, 28, 91, 365, 3650, 36_500].map((count) => count * DAY),
].sort((a, b) => a - b);
const ROW_STEPS = Array.from({ length: 36 }, (_, place) => [1, 2, 5][place % 3] * 10 ** Math.floor(place / 3));

const dates = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const iso = (time) => new Date(1000 * time).toISOString();

/** At most about `count` round values between `from` and `to`, each with its label. */
export function ticks([from, to], timed, count) {
  const step = (timed ? TIME_STEPS : ROW_STEPS).find((step) => step * count >= to - from) ?? to - from;
  const found = [];
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) found.push([at, label(at, step, timed)]);
  return found;
}

function label(at, step, timed) {
  if (!timed) return at.toLocaleString("en");
  if (step > 28 * DAY) return iso(at).slice(0, 10);
  return at % DAY ? iso(at).slice(11, step < MINUTE ? 19 : 16) : dates.format(1000 * at);
}

/** A time as an input and the address hold it. */
export const written = (time, timed) => (timed ? iso(time).slice(0, 19) : String(Math.round(time)));

/** The reverse of `written`, or undefined for text that is no time. */
export function parsed(text, timed) {
  const time = timed ? Date.parse(`${text}Z`) / 1000 : Number.parseFloat(text);
  return Number.isFinite(time) ? time : undefined;
}
