// Ticking a whole list, and moving an answer up or down.

for (const all of document.querySelectorAll("[data-tick-all]")) {
  const table = all.closest("table");
  const boxes = [...table.querySelectorAll("tbody [type=checkbox]")];
  const summarise = () => (all.checked = boxes.every((box) => box.checked));
  all.addEventListener("change", () => boxes.forEach((box) => (box.checked = all.checked)));
  table.addEventListener("change", summarise);
  summarise();
}

document.addEventListener("click", ({ target }) => {
  const row = target.closest("tr");
  // The neighbour moves, so that the button keeps the focus.
  if (target.dataset.move === "up" && row.previousElementSibling) row.after(row.previousElementSibling);
  if (target.dataset.move === "down" && row.nextElementSibling) row.before(row.nextElementSibling);
});
