// Reads packed records by a layout of `structpipe describe --json`.

const MOST_ELEMENTS = 16; // An array up to this long is also offered element by element.
const GETTERS = {
	bool1: "getUint8", uint1: "getUint8", uint2: "getUint16", uint4: "getUint32", uint8: "getBigUint64",
	int1: "getInt8", int2: "getInt16", int4: "getInt32", int8: "getBigInt64",
	float4: "getFloat32", float8: "getFloat64",
};
const decoder = new TextDecoder();

export const product = (shape) => shape.reduce((a, b) => a * b, 1);

function bitReader(type) {
	const cut = type.kind === "int" ? BigInt.asIntN : BigInt.asUintN;
	return (data, at) => {
		let bits = 0n;
		for (let i = type.size - 1; i >= 0; i--) bits = bits << 8n | BigInt(data.getUint8(at + i));
		return Number(cut(type.bit_width, bits >> BigInt(type.bit_offset)));
	};
}

// Null for a type that a browser has no number for.
function numberReader(type, size) {
	if (type.bit_width) return bitReader(type);
	const getter = GETTERS[type.kind + size];
	return getter ? (data, at) => Number(data[getter](at, !type.big_endian)) : null;
}

function textReader(size) {
	return (data, at) => decoder.decode(new Uint8Array(data.buffer, data.byteOffset + at, size)).split("\0")[0];
}

// A column has a name, an offset, read(data, at), and a shape with a stride for each dimension.
function* walk(type, name, offset, shape, strides) {
	const own = type.shape ?? [];
	const size = type.size / product(own);
	if (own.length === 1 && shape.length === 0 && /^char\[/.test(type.type)) {
		yield { name: name || "text", offset, shape, strides, isText: true, read: textReader(type.size) };
		return;
	}
	shape = [...shape, ...own];
	strides = [...strides, ...own.map((_, i) => size * product(own.slice(i + 1)))];
	const inside = (member) => name ? `${name}.${member}` : member;
	if (type.kind === "complex") {
		const half = numberReader({ kind: "float" }, size / 2);
		const read = (data, at) => Math.hypot(half(data, at), half(data, at + size / 2));
		if (half) yield { name: inside("magnitude"), offset, shape, strides, read };
	}
	for (const field of type.fields ?? []) yield* walk(field, inside(field.name), offset + field.offset, shape, strides);
	const read = numberReader(type, size);
	if (read) yield { name: name || "value", offset, shape, strides, read, isInteger: type.kind !== "float" };
}

export function columnsOf(layout) {
	return [...walk(layout, "", 0, [], [])].flatMap((column) => {
		if (column.shape.length !== 1 || column.shape[0] > MOST_ELEMENTS) return column;
		return [column, ...Array.from({ length: column.shape[0] }, (_, i) => ({
			...column, name: `${column.name}[${i}]`, offset: column.offset + i * column.strides[0], shape: [], strides: [],
		}))];
	});
}

// A reply from /sample: how many were skipped, and then records.
export class Sample {
	constructor(buffer, size) {
		this.skipped = Number(new DataView(buffer).getBigUint64(0, true));
		this.data = new DataView(buffer, 8);
		this.size = size;
		this.count = Math.floor(this.data.byteLength / size);
	}

	// A column's values in records first to last, with arrays flattened.
	values(column, first = 0, last = this.count) {
		const values = [];
		const visit = (at, depth) => {
			if (depth === column.shape.length) values.push(column.read(this.data, at));
			else for (let i = 0; i < column.shape[depth]; i++) visit(at + i * column.strides[depth], depth + 1);
		};
		for (let record = Math.max(first, 0); record < last; record++) visit(record * this.size + column.offset, 0);
		return values;
	}
}
