// Moves an answer up or down.

document.querySelector(".answers")?.addEventListener("click", ({ target }) => {
  if (!target.dataset.move) return;
  const row = target.closest("tr");
  // The neighbour moves, so that the button keeps the focus.
  if (target.dataset.move === "up" && row.previousElementSibling) row.after(row.previousElementSibling);
  if (target.dataset.move === "down" && row.nextElementSibling) row.before(row.nextElementSibling);
  target.scrollIntoView({ block: "nearest" });
  row.querySelector("input").dispatchEvent(new Event("input", { bubbles: true }));
});
