// Draws each chart as it comes into view, so that a page of hundreds opens at once.

const CHART_CONFIG = {
  responsive: true,
  displaylogo: false,
  // Plotly's "Share chart" button would send the evidence to a cloud service.
  showSendToCloud: false,
  modeBarButtons: [["toImage"]],
};

const PLOTLY_ADDRESS = document.currentScript.dataset.plotly;
let plotlyLoaded;

// Plotly is large, so it is fetched only for a page's first chart. The offline report carries it along.
function loadPlotly() {
  plotlyLoaded ??= new Promise((onload, onerror) =>
    document.head.append(Object.assign(document.createElement("script"), { src: PLOTLY_ADDRESS, onload, onerror })),
  );
  return plotlyLoaded;
}

async function draw(plot) {
  nearView.unobserve(plot);
  const { data, layout } = JSON.parse(plot.dataset.figure);
  delete plot.dataset.figure;
  try {
    if (!window.Plotly) await loadPlotly();
  } catch {
    plot.textContent = "The chart could not be loaded. Reload the page, or show it as a table.";
    return;
  }
  await Plotly.newPlot(plot, data, layout, CHART_CONFIG);
}

const nearView = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting && entry.target.dataset.figure).forEach((entry) => draw(entry.target)),
  { rootMargin: "900px" },
);

function watchCharts() {
  for (const plot of document.querySelectorAll("[data-figure]")) {
    plot.style.height = `${plot.dataset.height}px`;
    nearView.observe(plot);
  }
}
watchCharts();
document.addEventListener("htmx:afterSettle", watchCharts);

addEventListener("beforeprint", () => {
  document.querySelectorAll("details.folded").forEach((section) => (section.open = true));
  document.querySelectorAll("[data-figure]").forEach(draw);
});
// Charts are drawn in pixels, so they must be fitted again to the paper, and back.
matchMedia("print").addEventListener("change", () =>
  document.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.relayout(plot, { width: plot.clientWidth })),
);
