import type { Cell } from 'recipe-rl/experimental';

/** Bilinear interpolation, corners aligned: for each patch, four rows of a `side` × `side` table and their shares. */
export function positionTaps(cells: readonly Cell[], rows: number, columns: number, side: number): { row: number; share: number }[][] {
  const along = (index: number, count: number): [at: number, share: number][] => {
    const exact = count > 1 ? (index * (side - 1)) / (count - 1) : 0;
    const below = Math.floor(exact);
    return [
      [below, 1 - (exact - below)],
      [Math.min(below + 1, side - 1), exact - below],
    ];
  };
  return cells.map(([row, column]) =>
    along(row, rows).flatMap(([y, down]) => along(column, columns).map(([x, across]) => ({ row: y * side + x, share: down * across }))),
  );
}
