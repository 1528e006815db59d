// An instance as one letter: a capital on the group's revision, and lowercase on another. grids.go writes the same.

export const VACANT = "-";

// Each condition's name is also that of its colour in the style sheet.
export const CONDITIONS = { H: "healthy", S: "starting", U: "unhealthy", L: "leaving", N: "unknown" };

export const conditionOf = (cell) => CONDITIONS[cell.toUpperCase()];
export const isOutdated = (cell) => cell !== cell.toUpperCase();

export function cellOf(instance, revision) {
  const staying = instance.state === "running" || instance.state === "pending";
  const cell = staying ? ({ healthy: "H", starting: "S", unhealthy: "U" }[instance.health] ?? "N") : "L";
  return instance.revision === revision ? cell : cell.toLowerCase();
}

// tally returns a function that says how many cells hold any of the given letters.
export function tally(cells) {
  const counts = {};
  for (const cell of cells) counts[cell] = (counts[cell] ?? 0) + 1;
  return (letters) => [...letters].reduce((sum, letter) => sum + (counts[letter] ?? 0), 0);
}
