// The four views. Each takes samples through add(), and keeps a bounded number of points.
import { product } from "./records.js";

const MOST_POINTS = 2000; // Of a line.
const MOST_DOTS = 16000;
const MOST_SERIES = 10;
const WATERFALL_ROWS = 200;
const MOST_PIXELS = 8192; // Across an image; browsers refuse much more.
const COLOURS = ["#1f6feb", "#e36209", "#2da44e", "#cf222e", "#8250df", "#9a6700", "#d63aaf", "#1b9aaa", "#6e7781", "#7c9a00"];
const RAMP = [[13, 8, 60], [60, 40, 140], [30, 140, 150], [110, 205, 90], [253, 235, 50]];

const holder = document.getElementById("chart"), image = document.getElementById("image");
let chart = null;

const spellPower = (value) => value.toExponential(0);

function openChart({ log }, across, up, showLine) {
	const style = getComputedStyle(document.body);
	Chart.defaults.color = style.getPropertyValue("--faint");
	Chart.defaults.borderColor = "#8883";
	holder.hidden = false;
	image.hidden = true;
	chart?.destroy();
	chart = new Chart(holder.firstElementChild, {
		type: "scatter",
		data: { datasets: [] },
		options: {
			animation: false, maintainAspectRatio: false, events: [], showLine,
			...(showLine && { parsing: false }), // Which takes the points to be in order.
			elements: { line: { borderWidth: 1.25 }, point: { radius: showLine ? 0 : 1.25, borderWidth: 0 } },
			plugins: { legend: { position: "right", labels: { boxWidth: 12, filter: (item) => item.text !== undefined } } },
			scales: {
				x: { title: { display: true, text: across }, bounds: showLine ? "data" : "ticks" },
				y: { title: { display: true, text: up }, ...(log && { type: "logarithmic", ticks: { callback: spellPower } }) },
			},
		},
	});
}

// Null if there are too many already.
function series(label) {
	const all = chart.data.datasets;
	let found = all.find((each) => each.label === label);
	if (!found && all.length < MOST_SERIES) {
		const colour = COLOURS[all.length];
		all.push(found = { label, data: [], borderColor: colour, backgroundColor: colour });
	}
	return found?.data;
}

function addPoints(sample, by, xs, ys, most) {
	const labels = by && sample.values(by), each = ys.length / sample.count;
	const points = new Map(chart.data.datasets.map((set) => [set.label, [...set.data]]));
	for (let i = Math.max(ys.length - MOST_DOTS, 0); i < ys.length; i++) {
		const label = labels ? String(labels[Math.floor(i / each)]) : undefined;
		if (!points.has(label) && series(label)) points.set(label, []);
		points.get(label)?.push({ x: xs(i), y: ys[i] });
	}
	for (const set of chart.data.datasets) set.data = points.get(set.label).slice(-Math.ceil(most / points.size));
	chart.update();
	return chart.data.datasets.length === MOST_SERIES ? `only the first ${MOST_SERIES} series` : "";
}

// Records that came between two samples are spread evenly over that time. After a gap the line
// starts again, unless that would leave little to see.
function line(choices) {
	openChart(choices, "seconds", choices.field.name, true);
	const start = performance.now();
	let before = 0;
	return (sample) => {
		const from = before, span = (before = (performance.now() - start) / 1000) - from;
		if (sample.skipped > 0 && sample.count >= MOST_POINTS) chart.data.datasets.forEach((set) => set.data = []);
		const time = (i) => from + span * i / (sample.count + sample.skipped);
		return addPoints(sample, choices.by, time, sample.values(choices.field), MOST_POINTS);
	};
}

function scatter(choices) {
	openChart(choices, choices.across.name, choices.field.name, false);
	return (sample) => {
		const xs = sample.values(choices.across);
		return addPoints(sample, choices.by, (i) => xs[i], sample.values(choices.field), MOST_DOTS);
	};
}

// The latest rows of a sample: arrays, or runs of so many records.
function latestRows(sample, { field, row }, most) {
	const records = field.shape.length ? 1 : row, whole = Math.floor(sample.count / records);
	const first = Math.max(whole - most, 0);
	return Array.from({ length: whole - first }, (_, i) => sample.values(field, (first + i) * records, (first + i + 1) * records));
}

function spectrum(choices) {
	openChart(choices, "index", choices.field.name, true);
	return (sample) => {
		for (const values of latestRows(sample, choices, 1)) {
			chart.data.datasets = [];
			series(undefined);
			chart.data.datasets[0].data = values.map((y, x) => ({ x, y }));
			chart.update();
		}
	};
}

function paint(values, width, log) {
	const least = values.reduce((a, b) => b > 0 && b < a ? b : a, Infinity);
	const scale = log ? (value) => Math.log(Math.max(value, least / 2)) : (value) => value;
	const finite = values.filter(Number.isFinite);
	const low = finite.reduce((a, b) => Math.min(a, b), Infinity), high = finite.reduce((a, b) => Math.max(a, b), -Infinity);
	const height = values.length / width, step = Math.ceil(Math.max(width, height) / MOST_PIXELS);
	const pixels = new ImageData(image.width = Math.ceil(width / step), image.height = Math.ceil(height / step));
	const [bottom, top] = [scale(low), scale(high)];
	for (let i = 0; i < pixels.width * pixels.height; i++) {
		const value = values[(Math.floor(i / pixels.width) * width + i % pixels.width) * step];
		if (!Number.isFinite(value)) continue;
		const place = ((scale(value) - bottom) / (top - bottom) || 0) * (RAMP.length - 1);
		const k = Math.min(Math.floor(place), RAMP.length - 2);
		for (let c = 0; c < 3; c++) pixels.data[4 * i + c] = RAMP[k][c] + (place - k) * (RAMP[k + 1][c] - RAMP[k][c]);
		pixels.data[4 * i + 3] = 255;
	}
	image.getContext("2d").putImageData(pixels, 0, 0);
	return `${height} by ${width}, from ${+low.toPrecision(4)} (dark) to ${+high.toPrecision(4)} (yellow)`;
}

// An array of two dimensions as it is, and rows of one as a waterfall with the latest on top.
function picture(choices) {
	const { shape } = choices.field, isGrid = shape.length > 1;
	holder.hidden = true;
	image.hidden = false;
	image.width = 0;
	image.className = isGrid ? "grid" : "";
	let rows = [];
	return (sample) => {
		const most = isGrid ? 1 : Math.min(WATERFALL_ROWS, Math.ceil(2 ** 19 / (shape[0] ?? choices.row)));
		rows = [...latestRows(sample, choices, most).reverse(), ...rows].slice(0, most);
		if (rows.length) return paint(rows.flat(), isGrid ? shape.at(-1) : rows[0].length, choices.log);
	};
}

const isNumber = (column) => !column.isText;
const isSingle = (column) => isNumber(column) && product(column.shape) === 1;

// `takes` says which columns a view can show, and `uses` which other choices it has.
export const views = {
	line: { label: "a line over time", open: line, takes: isSingle, uses: ["by", "log"] },
	spectrum: { label: "a spectrum", open: spectrum, takes: isNumber, uses: ["row", "log"] },
	image: { label: "an image", open: picture, takes: isNumber, uses: ["row", "log"] },
	scatter: { label: "a scatter", open: scatter, takes: isNumber, uses: ["across", "by"] },
};
