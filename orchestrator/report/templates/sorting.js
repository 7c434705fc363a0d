document.addEventListener("click", (event) => {
  const heading = event.target.closest("th");
  if (!heading) return;
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = (row) => row.cells[heading.cellIndex].firstChild?.textContent ?? "";
  const number = (row) => {
    const written = text(row).replace("\u2212", "-").replace(/[,%]|\u2013.*/g, "");
    return written === "full" ? Infinity : written === "" ? NaN : Number(written);
  };
  const rows = [...body.rows].sort((a, b) => {
    const [x, y] = [number(a), number(b)];
    if (isNaN(x) && isNaN(y)) return sign * text(a).localeCompare(text(b), "en", { numeric: true });
    return isNaN(x) ? 1 : isNaN(y) ? -1 : x === y ? 0 : sign * (x - y);
  });
  body.append(...rows);
});
