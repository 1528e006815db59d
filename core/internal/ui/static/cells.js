// An instance as one letter: a capital on the group's revision, and lowercase on another. owners.go writes them.

export const VACANT = "-";

// Each condition's name is also that of its colour in the style sheet.
export const CONDITIONS = { H: "healthy", S: "starting", U: "unhealthy", L: "leaving", N: "unknown", W: "notice", B: "standby", P: "pool" };

// LEGEND has each word, which match.go knows too, with its style and its letters.
export const LEGEND = [
  ["healthy", "healthy", "HhWw"], ["starting", "starting", "Ss"], ["unhealthy", "unhealthy", "Uu"], ["leaving", "leaving", "Ll"],
  ["unknown", "unknown", "Nn"], ["notice", "notice", "Ww"], ["standby", "standby", "Bb"], ["warm pool", "pool", "P"],
  ["old revision", "outdated", "hsulnwb"], ["missing", "vacant", VACANT],
];

export const conditionOf = (cell) => CONDITIONS[cell.toUpperCase()];
export const isOutdated = (cell) => cell !== cell.toUpperCase();

// NO_GRID stands in for a group that is too new to have one.
export const NO_GRID = { cells: "", counts: {}, listed: 0, digest: "" };

// tally says how many instances have any of the letters, over a list of grids.
export const tally = (grids, letters) => grids.reduce((sum, { counts }) => [...letters].reduce((n, letter) => n + (counts[letter] ?? 0), sum), 0);
