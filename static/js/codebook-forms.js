// Ticking a whole list, and moving an answer up or down.

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-tick-all]")) return;
  for (const box of target.closest("table").querySelectorAll("tbody [type=checkbox]")) box.checked = target.checked;
});

document.addEventListener("click", ({ target }) => {
  const row = target.closest("tr");
  // The neighbour moves, so that the button keeps the focus.
  if (target.dataset.move === "up" && row.previousElementSibling) row.after(row.previousElementSibling);
  if (target.dataset.move === "down" && row.nextElementSibling) row.before(row.nextElementSibling);
});
