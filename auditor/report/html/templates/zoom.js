// A large picture. The wheel or a click zooms in where the pointer is, and moving it pans.
function zoomable(picture) {
  const frame = make("div", "large", picture);
  let scale = 1;

  function aim({ clientX, clientY }) {
    const { left, top, width, height } = frame.getBoundingClientRect();
    picture.style.transformOrigin = `${percent((clientX - left) / width)} ${percent((clientY - top) / height)}`;
  }

  function zoom(event, wanted) {
    event.preventDefault();
    scale = Math.max(1, Math.min(32, wanted));
    picture.style.scale = scale;
    frame.classList.toggle("zoomed", scale > 1);
    aim(event);
  }

  frame.onclick = (event) => zoom(event, scale > 1 ? 1 : Math.max(3, (picture.naturalWidth ?? 0) / frame.clientWidth));
  frame.onwheel = (event) => zoom(event, scale * Math.exp(-event.deltaY / 300));
  frame.onpointermove = aim;
  return frame;
}
