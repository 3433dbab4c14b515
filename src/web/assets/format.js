// Numbers and times for people. What was not measured is a dash.

const measured =
  (write) =>
  (value, ...rest) =>
    value == null ? "–" : write(value, ...rest);

export const fixed = measured((value, digits = 0) => value.toFixed(digits));
export const count = measured((value) => value.toLocaleString("en"));
export const precise = measured((value) => String(Number(value.toPrecision(3))));
export const percent = measured((share) => `${(100 * share).toFixed(1)}%`);
export const seconds = measured((value) => `${value < 1 ? value.toFixed(2) : value.toFixed(1)} s`);
export const compact = measured((value) => value.toLocaleString("en", { notation: "compact" }));
export const time = measured((text) => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }));
export const bytes = measured((value) => (value < 1e9 ? `${precise(value / 1e6)} MB` : `${precise(value / 1e9)} GB`));

/** An estimate and its standard error. */
export const withError = (write, value, error) => (error == null ? write(value) : `${write(value)} ± ${write(error)}`);
