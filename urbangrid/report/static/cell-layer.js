// The cells on the map. They are painted on one canvas: a Leaflet polygon for each would stall a large city.

const MISSING = -1;

/** Polygons as flat arrays, in Leaflet's pixels at zoom 0. */
class Shapes {
  constructor(ringCounts, pointCounts, steps) {
    const starts = (counts) => {
      const sums = new Int32Array(counts.length + 1);
      counts.forEach((count, i) => (sums[i + 1] = sums[i] + count));
      return sums;
    };
    this.count = ringCounts.length;
    this.firstRing = starts(ringCounts);
    this.firstPoint = starts(pointCounts);
    this.xy = new Float64Array(steps.length);
    for (let i = 0, lon = 0, lat = 0; i < steps.length; i += 2) {
      const { x, y } = L.CRS.EPSG3857.latLngToPoint({ lng: (lon += steps[i]) / 1e6, lat: (lat += steps[i + 1]) / 1e6 }, 0);
      this.xy[i] = x;
      this.xy[i + 1] = y;
    }
    this.boxes = new Float64Array(4 * this.count);
    this.extent = L.bounds([]);
    for (let cell = 0; cell < this.count; cell++) {
      const box = L.bounds([]);
      const [first, end] = [cell, cell + 1].map((index) => this.firstPoint[this.firstRing[index]]);
      for (let i = first; i < end; i++) box.extend(L.point(this.xy[2 * i], this.xy[2 * i + 1]));
      this.boxes.set([box.min.x, box.min.y, box.max.x, box.max.y], 4 * cell);
      this.extent.extend(box);
    }
  }

  rings(cell) {
    const rings = [];
    for (let ring = this.firstRing[cell]; ring < this.firstRing[cell + 1]; ring++) {
      const points = [];
      for (let i = this.firstPoint[ring]; i < this.firstPoint[ring + 1]; i++) points.push(L.point(this.xy[2 * i], this.xy[2 * i + 1]));
      rings.push(points);
    }
    return rings;
  }

  trace(context, cell, scale, origin) {
    for (let ring = this.firstRing[cell]; ring < this.firstRing[cell + 1]; ring++) {
      for (let i = this.firstPoint[ring]; i < this.firstPoint[ring + 1]; i++) {
        context[i === this.firstPoint[ring] ? "moveTo" : "lineTo"](this.xy[2 * i] * scale - origin.x, this.xy[2 * i + 1] * scale - origin.y);
      }
    }
  }

  /** The cells whose boxes meet the box from `min` to `max`. */
  meeting(min, max) {
    const [cells, b] = [[], this.boxes];
    for (let cell = 0, i = 0; cell < this.count; cell++, i += 4) {
      if (b[i] <= max.x && b[i + 1] <= max.y && b[i + 2] >= min.x && b[i + 3] >= min.y) cells.push(cell);
    }
    return cells;
  }

  /** Of overlapping zones, the one that is painted last. */
  at(point) {
    const crosses = (a, b) => a.y > point.y !== b.y > point.y && point.x < a.x + ((point.y - a.y) * (b.x - a.x)) / (b.y - a.y);
    const crossings = (cell) => this.rings(cell).flatMap((ring) => ring.filter((a, i) => i && crosses(a, ring[i - 1])));
    return this.meeting(point, point).findLast((cell) => crossings(cell).length % 2);
  }
}

function hatching(context) {
  const tile = el("canvas", { width: 8, height: 8 }).getContext("2d");
  tile.fillStyle = "#e3e6ea";
  tile.fillRect(0, 0, 8, 8);
  tile.strokeStyle = "#8b949e";
  tile.stroke(new Path2D("M-1 9L9 -1M-1 1L1 -1M7 9L9 7"));
  return context.createPattern(tile.canvas, "repeat");
}

/** Leaflet moves and scales the canvas during a gesture, and it is painted again when the gesture ends. */
class CellLayer {
  constructor(map) {
    this.map = map;
    this.canvas = el("canvas", { id: "cells" });
    this.overlay = L.svgOverlay(this.canvas, map.getBounds(), { pane: "cells" }).addTo(map);
    map.on("moveend", () => this.paint());
  }

  show(shapes, classes, colours) {
    Object.assign(this, { shapes, classes, colours });
    this.paint();
  }

  paint() {
    const { map, canvas, shapes } = this;
    const view = map.getPixelBounds();
    const margin = view.getSize().multiplyBy(0.2).round();
    const [origin, end] = [view.min.subtract(margin), view.max.add(margin)];
    canvas.width = (end.x - origin.x) * devicePixelRatio;
    canvas.height = (end.y - origin.y) * devicePixelRatio;
    this.overlay.setBounds(L.latLngBounds(map.unproject(origin), map.unproject(end)));
    if (!shapes) return;

    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.strokeStyle = "#ffffff99";
    const [scale, b, missing] = [2 ** map.getZoom(), shapes.boxes, hatching(context)];
    let current;
    for (const cell of shapes.meeting(origin.divideBy(scale), end.divideBy(scale))) {
      if (this.classes[cell] !== current) {
        current = this.classes[cell];
        context.fillStyle = current === MISSING ? missing : this.colours[current];
      }
      const [x, y] = [b[4 * cell] * scale - origin.x, b[4 * cell + 1] * scale - origin.y];
      const [width, height] = [(b[4 * cell + 2] - b[4 * cell]) * scale, (b[4 * cell + 3] - b[4 * cell + 1]) * scale];
      // At a few pixels a cell looks like its box, which is quicker to paint and leaves no seam.
      if (Math.max(width, height) < 6) {
        const [left, top] = [Math.round(x), Math.round(y)];
        context.fillRect(left, top, Math.round(x + width) - left || 1, Math.round(y + height) - top || 1);
        continue;
      }
      context.beginPath();
      shapes.trace(context, cell, scale, origin);
      context.fill("evenodd");
      if (width > 14) context.stroke();
    }
  }
}
