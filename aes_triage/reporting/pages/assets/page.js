// Draws charts once they are on show, and runs the slider. Values only ever reach the page as text.

function drawOpenCharts() {
  for (const canvas of document.querySelectorAll("canvas")) {
    if (!canvas.closest("details:not([open])") && !Chart.getChart(canvas)) draw(canvas);
  }
}

function runSlider(slider) {
  const stops = JSON.parse(slider.dataset.stops);
  const chart = Chart.getChart("curve");
  const show = () => {
    const stop = stops[slider.value];
    for (const place of document.querySelectorAll("[data-stop]")) place.textContent = stop[place.dataset.stop];
    chart.data.datasets.at(-1).data = [...stop.point];
    chart.update();
  };
  slider.addEventListener("input", show);
  show();
}

function openAllForPrint() {
  const closed = document.querySelectorAll("details:not([open])");
  for (const fold of closed) fold.open = true;
  drawOpenCharts();
  addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)), { once: true });
}

drawOpenCharts();
document.querySelectorAll("#threshold").forEach(runSlider);
for (const link of document.querySelectorAll("a")) {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
}
document.addEventListener("toggle", drawOpenCharts, true);
addEventListener("beforeprint", openAllForPrint);
