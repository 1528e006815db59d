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

// NO_GRID stands in for a group that is too new to have one.
export const NO_GRID = { cells: "", counts: {} };

export function countsOf(cells) {
  const counts = {};
  for (const cell of cells) counts[cell] = (counts[cell] ?? 0) + 1;
  return counts;
}

// tally says how many instances have any of the letters, over a list of counts.
export const tally = (all, letters) => all.reduce((sum, counts) => [...letters].reduce((n, letter) => n + (counts[letter] ?? 0), sum), 0);
