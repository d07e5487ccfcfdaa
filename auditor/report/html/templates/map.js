// Groups differ in shape as well as colour. Five shapes and eight colours give forty markers.
const CORNERS = [0, 3, 4, -3, -4]; // 0 is a circle; a negative number turns the polygon.
const BLANK = -1;
const MARGIN = 16;

function drawMarker(context, palette, code, x, y, radius) {
  const corners = code === BLANK ? 0 : CORNERS[code % CORNERS.length];
  const sides = Math.abs(corners);
  context.fillStyle = code === BLANK ? "#8a8f9870" : palette[code % palette.length];
  context.beginPath();
  if (!sides) context.arc(x, y, radius, 0, 2 * Math.PI);
  for (let corner = 0; corner < sides; corner++) {
    const angle = (2 * Math.PI * (corner + (corners < 0 ? 0.5 : 0))) / sides;
    context.lineTo(x + 1.3 * radius * Math.sin(angle), y - 1.3 * radius * Math.cos(angle));
  }
  context.fill();
}

function setUpMap(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const canvas = root.querySelector("canvas");
  const tooltip = root.querySelector(".tooltip");
  const switches = [...root.querySelectorAll(".switch button")];
  const legend = root.querySelector(".map-legend");
  const lasso = root.querySelector(".lasso");
  const radius = Math.max(1.2, Math.min(4.5, 130 / Math.sqrt(data.x.length)));
  let groups;
  let picked = null;
  let places = [];
  let view = { scale: 1, left: 0, top: 0 }; // Offsets are shares of the canvas, to survive a resize.
  let dragged = 0;
  let loop = null; // The lasso's outline, while it is drawn.

  const nameOf = (colouring, code) => colouring.names[code] ?? colouring.blank;

  function draw() {
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const along = (value, length) => MARGIN + (value / data.steps) * (length - 2 * MARGIN);
    places = data.x.map((x, point) => [
      along(x, width) * view.scale - view.left * width,
      (height - along(data.y[point], height)) * view.scale - view.top * height,
    ]);
    const size = Math.min(7, radius * view.scale ** 0.35);
    const isInFront = (code) => (picked === null ? code !== BLANK : code === picked);
    for (const front of [false, true]) {
      context.globalAlpha = front ? 0.85 : 0.5;
      groups.codes.forEach((code, point) => {
        if (isInFront(code) !== front) return;
        drawMarker(context, data.palette, front ? code : BLANK, ...places[point], size);
      });
    }
    context.strokeStyle = "#2f83c5";
    context.lineWidth = 2;
    if (loop) context.stroke(loop);
  }

  function closeLoop() {
    const context = document.createElement("canvas").getContext("2d");
    const rows = data.rows.filter((_, point) => context.isPointInPath(loop, ...places[point]));
    [loop, lasso.ariaPressed] = [null, false];
    draw();
    if (rows.length) browse.only({ rows, mapped: data.rows }, "in the lasso or most like a dot in it");
  }

  function legendEntry([code, size]) {
    const button = document.createElement("button");
    const marker = Object.assign(document.createElement("canvas"), { width: 28, height: 28 });
    drawMarker(marker.getContext("2d"), data.palette, code, 14, 14, 10);
    const name = document.createElement("span");
    const count = document.createElement("small");
    name.textContent = button.title = nameOf(groups, code);
    count.textContent = size.toLocaleString("en");
    button.append(marker, name, count);
    button.ariaPressed = false;
    button.addEventListener("click", () => {
      picked = picked === code ? null : code;
      for (const entry of legend.children) entry.ariaPressed = entry === button && picked !== null;
      draw();
    });
    return button;
  }

  function colourBy(key) {
    groups = data.colourings[key];
    picked = null;
    const sizes = new Map();
    for (const code of groups.codes) sizes.set(code, (sizes.get(code) ?? 0) + 1);
    legend.replaceChildren(...[...sizes].sort(([a], [b]) => a - b).map(legendEntry));
    for (const button of switches) button.ariaPressed = button.value === key;
    draw();
  }

  function look(scale, left, top) {
    const within = (offset) => Math.max(0, Math.min(scale - 1, offset));
    view = { scale, left: within(left), top: within(top) };
    canvas.classList.toggle("zoomed", scale > 1);
    tooltip.hidden = true;
    draw();
  }

  // The spot at (x, y) stays where it is.
  function zoom(factor, x = 0.5, y = 0.5) {
    const scale = Math.max(1, Math.min(64, view.scale * factor));
    const growth = scale / view.scale;
    look(scale, (view.left + x) * growth - x, (view.top + y) * growth - y);
  }

  function pan(x, y) {
    look(view.scale, view.left - x / canvas.clientWidth, view.top - y / canvas.clientHeight);
  }

  function nearestTo({ offsetX, offsetY }) {
    let nearest = null;
    let reach = 12;
    places.forEach(([x, y], point) => {
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < reach) [nearest, reach] = [point, distance];
    });
    return nearest;
  }

  function describeNearest({ offsetX, offsetY }) {
    const nearest = nearestTo({ offsetX, offsetY });
    tooltip.hidden = nearest === null;
    if (tooltip.hidden) return;
    const facts = Object.values(data.colourings).map((each) => nameOf(each, each.codes[nearest]));
    tooltip.textContent = `${data.paths[nearest]}\n${facts.join(" · ")}`;
    const image = IMAGES.get(data.rows[nearest]);
    if (image.picture || DATA.served) tooltip.prepend(pictureOf(image));
    const left = Math.min(offsetX + 12, canvas.clientWidth - tooltip.offsetWidth);
    const isLow = offsetY > canvas.clientHeight / 2;
    tooltip.style.translate = `${left}px ${offsetY + (isLow ? -14 - tooltip.offsetHeight : 14)}px`;
  }

  for (const button of switches) button.addEventListener("click", () => colourBy(button.value));
  for (const button of all(".zoom button[value]", root)) button.onclick = () => zoom(Number(button.value));
  canvas.addEventListener("wheel", (event) => {
    // Until the map is clicked, plain scrolling belongs to the page.
    if (!event.ctrlKey && !event.metaKey && document.activeElement !== canvas) return;
    event.preventDefault();
    const { clientWidth: width, clientHeight: height } = canvas;
    zoom(Math.exp(-event.deltaY / 300), event.offsetX / width, event.offsetY / height);
  });
  canvas.addEventListener("pointerdown", (event) => {
    dragged = 0;
    if (lasso?.ariaPressed === "true") loop = new Path2D(`M${event.offsetX} ${event.offsetY}`);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!event.buttons) return describeNearest(event);
    dragged += Math.hypot(event.movementX, event.movementY);
    loop?.lineTo(event.offsetX, event.offsetY);
    if (loop) draw();
    else pan(event.movementX, event.movementY);
  });
  canvas.addEventListener("pointerup", () => loop && closeLoop());
  lasso?.addEventListener("click", () => (lasso.ariaPressed = lasso.ariaPressed !== "true"));
  canvas.addEventListener("click", (event) => {
    const nearest = nearestTo(event);
    if (dragged < 4 && nearest !== null) viewer.open([[data.rows[nearest]]]);
  });
  canvas.addEventListener("pointerleave", () => (tooltip.hidden = true));
  colourBy(switches[0].value);
  new ResizeObserver(draw).observe(canvas);
}

document.querySelectorAll(".map").forEach(setUpMap);
