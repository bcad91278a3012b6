// The data in the report's page. src/analysis/html/ writes it.

/** The runs of a column that had the test, that failed it, and that passed it on a retry. */
type Cell = [ran: number, failed: number, retried: number];

interface Row {
  id: string;
  verdict: string;
  activity: string | null;
  failures: number;
  runs: number | null;
  rate: number | null;
  rateText: string;
  interval: string | null;
  flips: number;
  cause: string | null;
  confirmed: boolean;
  owner: string | null;
  rule: string | null;
  /** Like cells in a row: how many, and what each holds. */
  cells: [number, Cell][];
}

interface Column {
  name: string;
  time: string | null;
  about: string[];
}

interface Data {
  rows: Row[];
  columns: Column[];
  only: boolean;
}

/** A row, with its place in the ranking and its story. */
interface Test extends Row {
  rank: number;
  story: HTMLTemplateElement;
  /** What the filter searches, in lower case. */
  words?: string;
}

/** A column of the table. */
interface Field {
  /** Its cells' class. */
  name: string;
  title: string;
  show(test: Test): (Node | string)[];
  /** What it sorts by. A null comes last in either direction. */
  key?(test: Test): number | string | null;
  numeric?: boolean;
  /** Whether the first click sorts from high to low. */
  falling?: boolean;
}
