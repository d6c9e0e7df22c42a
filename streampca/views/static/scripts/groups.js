// Incidents that began together on several keys, which likely have one cause.

const TOGETHER = 300; // seconds from a group's first start to its last

/** Every incident in one group, most of them alone. The order of `lines` holds among and in groups. */
export function grouped(lines, timed) {
  const leaders = new Map();
  let leader;
  for (const line of lines.toSorted((a, b) => a.start - b.start)) {
    if (!timed || !leader || line.start - leader.start > TOGETHER) leader = line;
    leaders.set(line, leader);
  }
  return [...Map.groupBy(lines, (line) => leaders.get(line))].flatMap(([first, members]) => {
    const keys = new Set(members.map(({ key }) => key)).size;
    return keys > 1 ? [{ first, members, keys }] : members.map((line) => ({ first: line, members: [line], keys }));
  });
}

/** The feature that leads the blame in most of these incidents, if there is one. */
export function commonFeature(lines) {
  const [feature, found] = [...Map.groupBy(lines, ({ features }) => features[0])].reduce((a, b) =>
    b[1].length > a[1].length ? b : a,
  );
  return 2 * found.length > lines.length ? feature : undefined;
}
