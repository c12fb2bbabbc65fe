// Inline JavaScript, read the same way on Node and on QuickJS.

// One line is an expression, perhaps after declarations. Several lines are a function body.
exports.compile = (text, names) => {
  const source = text.trim();
  const Kind = source.includes('await') ? (async () => {}).constructor : Function;
  const build = (body) => new Kind(...names, body);
  if (source.includes('\n')) return build(text);
  if (/^(return|throw|if|try|for)\b/.test(source)) return build(source);
  if (!/^(const|let|var)\s/.test(source)) return build(`return ${source}`);
  for (let end = source.lastIndexOf(';'); end > 0; end = source.lastIndexOf(';', end - 1)) {
    const last = source.slice(end + 1).trim();
    if (!last || last.startsWith('//')) continue;
    try {
      build(source.slice(0, end)); // Throws if this semicolon is inside a string or a block.
      return build(`${source.slice(0, end)}; return ${last}`);
    } catch {}
  }
  return build(source);
};

// In a check's context, and as a var script's last argument, `provider.id` is a method. It still
// prints as the id.
exports.withMethods = (values) => {
  const provider = values[1]?.providerResponse ? values[1].provider : values[3];
  if (typeof provider?.id === 'string') {
    const { id } = provider;
    const text = () => id;
    provider.id = Object.assign(() => id, { toString: text, toJSON: text });
  }
  return values;
};

exports.describe = (error) => {
  if (!(error instanceof Error)) {
    return `It threw ${typeof error === 'object' ? JSON.stringify(error) : String(error)}`;
  }
  // The Function constructor puts two lines before the body.
  const line = /(?:<anonymous>|<input>):(\d+):\d+/.exec(error.stack)?.[1] - 2;
  return `${error.name}: ${error.message}${line > 1 ? ` (line ${line})` : ''}`;
};
