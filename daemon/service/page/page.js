// Asks the daemon for its status and for samples, and keeps the choices in the address.
import { Pipeline, spell, streamsOf } from "./pipeline.js";
import { views } from "./plots.js";
import { columnsOf, product, Sample } from "./records.js";

const STATUS_MS = 1000;
const SAMPLE_MS = 250;
const form = document.getElementById("choices"), controls = form.elements;
const health = document.getElementById("health"), caption = document.getElementById("caption");

let pipeline = null, streams = [];
let shown = null; // The stream, add() of its view, and the counts so far.

async function get(path) {
	const response = await fetch(path).catch(() => Promise.reject(new Error("the daemon does not answer")));
	if (!response.ok) throw new Error(await response.text());
	return response;
}

const getJson = async (path) => (await get(path)).json();

// The next call waits for this one, and a hidden page asks for nothing.
async function repeat(action, ms, fail) {
	if (!document.hidden) await action().catch(fail);
	setTimeout(repeat, ms, action, ms, fail);
}

function offer(select, columns, wanted, usual) {
	select.replaceChildren(...columns.map(({ name, label }) => new Option(label ?? name, name)));
	const chosen = columns.find(({ name }) => name === wanted) ?? usual ?? columns[0];
	select.value = chosen?.name;
	return chosen;
}

// What someone would most likely want to see.
function guess(stream, columns) {
	const named = (name) => columns.find((column) => column.name === name);
	const array = columns.find(({ shape }) => product(shape) > 16);
	if (named("x") && named("y")) return { view: "scatter", field: named("y"), across: named("x") };
	if (array) return { view: array.shape.length > 1 ? "image" : "spectrum", field: array };
	const field = columns.find((column) => views.line.takes(column) && !column.isInteger);
	return { view: stream.row > 16 && stream.layout.kind !== "struct" ? "spectrum" : "line", field };
}

function show() {
	const asked = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
	const stream = streams.find(({ name }) => name === asked.step) ?? streams.at(-1);
	const columns = columnsOf(stream.layout), usual = guess(stream, columns);
	const possible = Object.entries(views).map(([name, view]) => ({ name, ...view })).filter((view) => columns.some(view.takes));
	pipeline.select(stream.name);
	shown = null;
	form.hidden = document.getElementById("plot").hidden = possible.length === 0;
	caption.textContent = form.hidden ? "These records have no numbers to plot." : "Waiting for records.";
	if (form.hidden) return;

	const view = offer(controls.view, possible, asked.view, possible.find(({ name }) => name === usual.view));
	const fields = columns.filter(view.takes), among = (all, column) => all.includes(column) ? column : undefined;
	const field = offer(controls.field, fields, asked.field, among(fields, usual.field));
	const alike = fields.filter(({ shape }) => product(shape) === product(field.shape));
	const across = offer(controls.across, alike, asked.across, among(alike, usual.across));
	const labels = columns.filter((column) => column.isText || (column.isInteger && column.shape.length === 0));
	const by = offer(controls.by, [{ name: "", label: "(all as one)" }, ...labels], asked.by, labels.find(({ isText }) => isText));
	const row = controls.row.value = Math.min(Math.max(Math.floor(asked.row) || stream.row || 1024, 2), controls.row.max);
	const log = controls.log.checked = "log" in asked;
	for (const name of ["across", "by", "row", "log"])
		controls[name].parentElement.hidden = !view.uses.includes(name) || (name === "row" && field.shape.length > 0);
	const add = view.open({ field, across, by: by.name ? by : null, row, log: log && view.uses.includes("log") });
	shown = { stream, add, seen: 0, skipped: 0 };
}

form.onsubmit = (event) => event.preventDefault();
form.onchange = ({ target }) => {
	if (target === controls.pause) return;
	const choices = new URLSearchParams(new FormData(form));
	choices.delete("pause");
	choices.set("step", shown.stream.name);
	location.hash = choices;
};
window.onhashchange = () => pipeline && show();

async function takeSample() {
	const own = shown;
	if (!own || controls.pause.checked) return;
	const reply = await get(`sample/${encodeURIComponent(own.stream.name)}`);
	const sample = new Sample(await reply.arrayBuffer(), own.stream.layout.size);
	if (own !== shown || sample.count === 0) return;
	own.seen += sample.count;
	own.skipped += sample.skipped;
	const remark = own.add(sample);
	caption.textContent = `${spell(own.seen)} records sampled, ${spell(own.skipped)} skipped${remark ? `; ${remark}` : ""}.`;
}

let before = null;

async function followStatus() {
	const now = await getJson("status");
	if (!before || now.pid !== before.pid || now.uptime_seconds < before.uptime_seconds) {
		const described = await getJson("pipeline");
		streams = streamsOf(described);
		pipeline = new Pipeline(document.getElementById("pipeline"), described, streams, (step) => location.hash = new URLSearchParams({ step }));
		Object.keys(now.outputs).forEach(pipeline.addOutput);
		show();
		before = now;
	}
	pipeline.update(now, before);
	before = now;
	document.title = `${now.transform.split("/").at(-1)} · structpipe`;
	document.getElementById("transform").textContent = `${now.transform.split("/").at(-1)} on ${now.backend} (${now.backend_detail})`;
	const limit = now.bottleneck.stage === "none" ? now.bottleneck.text : `bottleneck: ${now.bottleneck.text}`;
	health.textContent = now.unhealthy ?? `${now.state} · ${limit}`;
	health.className = now.unhealthy ? "alarm" : "";
}

repeat(followStatus, STATUS_MS, (error) => {
	health.textContent = error.message;
	health.className = "alarm";
});
repeat(takeSample, SAMPLE_MS, (error) => caption.textContent = error.message);
