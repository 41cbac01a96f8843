// Draws the steps as a tree, and keeps their figures up to date.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
export const spell = (number) => compact.format(number);
const total = (counts) => Object.values(counts ?? {}).reduce((a, b) => a + b, 0);

function element(tag, className, text = "") {
	return Object.assign(document.createElement(tag), { className, textContent: text });
}

// The streams that can be shown. `row` is how many records belong together, where a step says so.
export function streamsOf(described) {
	const streams = [{ name: "input", layout: described.input }];
	for (const step of described.steps ?? [{ name: "last", from: "input", output: described.output }]) {
		const source = streams.find((stream) => stream.name === step.from.replace(/\.filtered$/, ""));
		const isPlain = step.form !== "filter" && !step.bins && (step.stride ?? 1) === 1;
		const row = step.fft ? step.fft[1] : !isPlain ? 0 : step.each > 1 ? step.each : source.row;
		streams.push({ name: step.name, layout: step.output, step, source, row });
	}
	return streams;
}

function inputFigures(now) {
	const { messages_rejected, datagrams_lost, datagrams_dropped, records_missing } = now.totals;
	return {
		rate: now.per_second.records_in,
		drops: { rejected: total(messages_rejected), "datagrams lost": datagrams_lost + datagrams_dropped, missing: records_missing },
	};
}

// Fused steps are counted and timed as one.
function stepFigures(step, isLast, now, before, seconds) {
	if (!isLast) return { note: "fused with the next" };
	const [a, b] = [now.steps[step.group], before.steps[step.group]];
	return {
		rate: (a.records_out - b.records_out) / seconds,
		note: `${spell(1000 * (a.seconds - b.seconds) / seconds)} ms/s on the ${a.on_cpu ? "CPU" : "GPU"}`,
		drops: { dropped: total(a.records_dropped) },
	};
}

// A lone function is no step, so it has only the daemon's own figures.
function transformFigures(now) {
	const busy = `${Math.round(100 * (now.busy.compute ?? 0))}% busy`;
	return { rate: now.per_second.records_in, note: `${busy} on the ${now.backend === "cpu" ? "CPU" : "GPU"}` };
}

function outputFigures(name, now, before, seconds) {
	const [a, b] = [now.outputs[name], before.outputs[name]];
	return { rate: (a.records_out - b.records_out) / seconds, drops: { dropped: total(a.records_dropped) } };
}

export class Pipeline {
	#boxes = [];

	constructor(root, described, streams, choose) {
		const nodes = new Map();
		const add = (title, stream, source, figures, className = "box") => {
			const box = element("button", className), node = element("div", "node"), readers = element("div", "readers");
			const lines = [element("span", ""), element("span", ""), element("span", "")];
			box.append(element("b", "", title), ...lines);
			box.onclick = () => choose(stream.name);
			node.append(box, readers);
			if (source) nodes.get(source).append(node);
			else root.replaceChildren(node);
			if (!nodes.has(stream)) nodes.set(stream, readers);
			this.#boxes.push({ box, lines, figures, name: source === stream ? null : stream.name });
		};
		add("input", streams[0], null, inputFigures, "box end");
		for (const stream of streams.slice(1)) {
			const isLast = streams.findLast(({ step }) => step && step.group === stream.step.group) === stream;
			if (described.steps) add(stream.name, stream, stream.source, (...times) => stepFigures(stream.step, isLast, ...times));
			else add("transform", stream, stream.source, transformFigures);
		}
		this.addOutput = (name) => {
			const from = described.outputs?.[name].from.replace(/\.filtered$/, "") ?? "last";
			const stream = streams.find((each) => each.name === from);
			add(name === "default" ? "output" : `output.${name}`, stream, stream, (...times) => outputFigures(name, ...times), "box end");
		};
	}

	select(name) {
		for (const each of this.#boxes) each.box.setAttribute("aria-pressed", each.name === name);
	}

	update(now, before) {
		const seconds = Math.max(now.uptime_seconds - before.uptime_seconds, 1e-3);
		for (const { lines, figures } of this.#boxes) {
			const { rate, note, drops } = figures(now, before, seconds);
			const lost = Object.entries(drops ?? {}).filter(([, count]) => count > 0);
			lines[0].textContent = rate === undefined ? "" : `${spell(rate)} records/s`;
			lines[1].textContent = note ?? "";
			lines[2].textContent = lost.map(([what, count]) => `${spell(count)} ${what}`).join(", ") || (drops ? "no drops" : "");
			lines[2].className = lost.length ? "alarm" : "";
		}
	}
}
