// Draws the charts, and exports them as SVG.
"use strict";

const forPlotly = (text) => make("i", {}, text).innerHTML;

function draw(element, data, layout) {
  const styled = (axis) => ({ gridcolor: "#e9edf1", zeroline: false, automargin: true, ...axis, title: { ...axis?.title, standoff: 10 } });
  const shared = {
    font: { family: "system-ui, sans-serif", size: 12, color: "#1c2530" },
    margin: { t: 10, r: 10, b: 45, l: 50 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", tracegroupgap: 0 },
    hoverlabel: { namelength: -1 },
  };
  const axes = { xaxis: styled(layout.xaxis), yaxis: styled(layout.yaxis) };
  // Plotly's tool bar would cover the legend, and has a button that uploads the chart.
  Plotly.react(element, data, { ...shared, ...layout, ...axes }, { responsive: true, displayModeBar: false });
}

function drawStored(chart) {
  lazyCharts.unobserve(chart);
  if (chart.data) return;
  const { data, layout } = readJson(chart.nextElementSibling);
  draw(chart, data, layout);
}

// Drawing every chart at once would freeze a long report.
const lazyCharts = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) drawStored(entry.target);
}, { rootMargin: "600px" });
all(document, ".chart").forEach((chart) => lazyCharts.observe(chart));

for (const button of all(document, "[data-format=svg]")) {
  button.onclick = async () => {
    const [figure, bar] = [button.closest(".figure"), button.parentNode];
    const [chart, title] = [figure.querySelector(".chart, .matrix"), figure.querySelector("h3").textContent];
    if (bar.querySelector("textarea")) return bar.querySelector(".offer").replaceChildren();
    if (!chart.data) drawStored(chart);
    const size = { width: chart.clientWidth, height: chart.clientHeight };
    const svg = await Plotly.toImage(chart, { format: "svg", imageDataOnly: true, ...size });
    if (CAN_DOWNLOAD) download(svg, title, "svg");
    else offer(bar, svg, title, "svg");
  };
}
