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
  const radius = Math.max(1.2, Math.min(4.5, 130 / Math.sqrt(data.x.length)));
  let groups;
  let picked = null;
  let places = [];

  const nameOf = (colouring, code) => colouring.names[code] ?? colouring.blank;

  function draw() {
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const along = (value, length) => MARGIN + (value / data.steps) * (length - 2 * MARGIN);
    places = data.x.map((x, point) => [along(x, width), height - along(data.y[point], height)]);
    const isInFront = (code) => (picked === null ? code !== BLANK : code === picked);
    for (const front of [false, true]) {
      context.globalAlpha = front ? 0.85 : 0.5;
      groups.codes.forEach((code, point) => {
        if (isInFront(code) !== front) return;
        drawMarker(context, data.palette, front ? code : BLANK, ...places[point], radius);
      });
    }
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

  function describeNearest({ offsetX, offsetY }) {
    let nearest = null;
    let reach = 12;
    places.forEach(([x, y], point) => {
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < reach) [nearest, reach] = [point, distance];
    });
    tooltip.hidden = nearest === null;
    if (tooltip.hidden) return;
    const facts = Object.values(data.colourings).map((each) => nameOf(each, each.codes[nearest]));
    tooltip.textContent = `${data.paths[nearest]}\n${facts.join(" · ")}`;
    const left = Math.min(offsetX + 12, canvas.clientWidth - tooltip.offsetWidth);
    tooltip.style.translate = `${left}px ${offsetY + 14}px`;
  }

  for (const button of switches) button.addEventListener("click", () => colourBy(button.value));
  canvas.addEventListener("pointermove", describeNearest);
  canvas.addEventListener("pointerleave", () => (tooltip.hidden = true));
  colourBy(switches[0].value);
  new ResizeObserver(draw).observe(canvas);
}

document.querySelectorAll(".map").forEach(setUpMap);
