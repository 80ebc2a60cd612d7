// This answers questions about connections. A unit or an input has a slot, and a weight a place.

class Wiring {
  constructor({ layers, learning }) {
    // A bias is a link with no `from`.
    this.links = [];
    for (const { first, sources, places } of layers) {
      places.forEach((row, j) => {
        row.forEach((place, i) => this.links.push({ to: first + j, from: sources[i], place }));
      });
    }
    const learns = new Set(learning);
    this.learning = this.links.filter(({ place }) => learns.has(place));
    this.weightsOf = new Map();
    for (const [slot, links] of Map.groupBy(this.learning, ({ to }) => to)) {
      this.weightsOf.set(slot, [...new Set(links.map(({ place }) => place))]);
    }
    this.units = [...this.weightsOf.keys()];
  }

  /** Returns the link with that weight into that unit, or else the nearest to it that learns. */
  linkFor(slot, place) {
    const { learning } = this;
    return learning.find((link) => link.to === slot && link.place === place)
      ?? learning.find((link) => link.to === slot)
      ?? learning.find((link) => link.from === (slot ?? 0))
      ?? learning[0];
  }

  usesOf(place) {
    return this.links.filter((link) => link.place === place);
  }

  /** Returns the units that these feed, and those fed by them in turn, with the outputs first. */
  fedBy(slots) {
    const reached = new Set(slots);
    for (const { to, from } of this.links) {
      if (reached.has(from)) reached.add(to);
    }
    for (const slot of slots) reached.delete(slot);
    return [...reached].sort((a, b) => b - a);
  }
}
