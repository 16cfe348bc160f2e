// The paired test of metrics/significance.py, for a baseline that is chosen on the page.
// The page holds each system's resamples, as the tests of all pairs would grow with their square.
"use strict";

const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(values) / values.length;

function squaredDeviations(values) {
  const centre = mean(values);
  return sum(values.map((value) => (value - centre) ** 2));
}

// Stirling's series, from where it is exact to double precision.
function logGamma(x) {
  if (x < 15) return logGamma(x + 1) - Math.log(x);
  return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5);
}

// The regularised incomplete beta function, as a continued fraction by Lentz's method.
function incompleteBeta(x, a, b) {
  if (x > (a + 1) / (a + b + 2)) return 1 - incompleteBeta(1 - x, b, a);
  let [fraction, c, d] = [1, 1, 0];
  for (let step = 1; step < 2000; step++) {
    const m = Math.floor(step / 2);
    const term = x * (step % 2 ? -(a + m) * (a + b + m) : m * (b - m)) / ((a + step - 1) * (a + step));
    [c, d] = [1 + term / c, 1 / (1 + term * d)];
    fraction *= c * d;
    if (Math.abs(c * d - 1) < 1e-13) break;
  }
  return Math.exp(a * Math.log(x) + b * Math.log1p(-x) + logGamma(a + b) - logGamma(a) - logGamma(b)) / (a * fraction);
}

const twoSidedP = (t, freedom) => incompleteBeta(freedom / (freedom + t * t), freedom / 2, 0.5);

// The t at which p is 0.05, by bisection. It is 12.7 at most, with one degree of freedom.
function criticalT(freedom) {
  let [low, high] = [1, 13];
  while (high - low > 1e-9) {
    const middle = (low + high) / 2;
    if (twoSidedP(middle, freedom) > 0.05) low = middle;
    else high = middle;
  }
  return low;
}

// A system's mean score minus the baseline's, with its 95% interval and p-value.
function difference(sample, baseline, dialogues) {
  const value = mean(sample.seeds) - mean(baseline.seeds);
  if (dialogues < 2) return { value, low: -Infinity, high: Infinity, p: 1 };
  const resampled = Array.from(sample.resampled, (score, n) => score - baseline.resampled[n]).filter(Number.isFinite);
  const parts = [[squaredDeviations(resampled) / resampled.length * dialogues / (dialogues - 1), dialogues - 1]];
  for (const { seeds } of [sample, baseline]) {
    if (seeds.length > 1) parts.push([squaredDeviations(seeds) / (seeds.length - 1) / seeds.length, seeds.length - 1]);
  }
  const variance = sum(parts.map(([part]) => part));
  if (variance < 1e-18) return { value, low: value, high: value, p: Number(Math.abs(value) < 1e-9) };
  const freedom = variance ** 2 / sum(parts.map(([part, n]) => part ** 2 / n)); // After Satterthwaite.
  const margin = criticalT(freedom) * Math.sqrt(variance);
  return { value, low: value - margin, high: value + margin, p: twoSidedP(value / Math.sqrt(variance), freedom) };
}

// Adjusts the tests' p-values by Holm's method, in place.
function holm(tests) {
  let largest = 0;
  [...tests].sort((one, other) => one.p - other.p).forEach((test, rank) => {
    test.p = largest = Math.max(largest, Math.min(test.p * (tests.length - rank), 1));
  });
}
