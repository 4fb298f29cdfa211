"""Writers of labs' formats, which share no code with the readers."""

import datetime

import numpy as np


def write_nwb(file, times, positions, trains, *, more=None, columns=None, **series):
    import pynwb
    from pynwb.behavior import Position

    start = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
    nwb = pynwb.NWBFile("simulated", "test", start)
    timing = {} if "rate" in series else {"timestamps": times}
    holder = Position()
    holder.create_spatial_series("head", positions, reference_frame="corner", **timing, **series)
    nwb.create_processing_module("behavior", "tracking").add(holder)
    if "cell_type" in (columns or {}):
        nwb.add_unit_column("cell_type", "type")
    for row, train in enumerate(trains):
        own = {name: values[row] for name, values in (columns or {}).items()}
        nwb.add_unit(spike_times=train, **own)
    if more:
        more(nwb)
    with pynwb.NWBHDF5IO(file, "w") as stream:
        stream.write(nwb)
    return file


def write_neuroscope(base, positions, trains, *, shanks=None, lost=-1, xml=True):
    """Write merged files, or deal the cells out to shanks. Each gets one spike of noise."""
    base.parent.mkdir(exist_ok=True)
    np.savetxt(f"{base}.whl", np.nan_to_num(positions, nan=lost), "%.3f", "\t")
    groups = np.array_split(np.arange(len(trains)), shanks or 1)
    for shank, cells in enumerate(groups, start=1):
        samples = np.concatenate([[100], *(np.round(trains[c] * 20_000) for c in cells)])
        clusters = np.repeat(np.arange(len(cells) + 1) + 1, [1, *(len(trains[c]) for c in cells)])
        order, suffix = np.argsort(samples), f".{shank}" if shanks else ""
        np.savetxt(f"{base}.res{suffix}", samples[order], "%d")
        np.savetxt(f"{base}.clu{suffix}", np.append(99, clusters[order]), "%d")
    if xml:
        rate = "<acquisitionSystem><samplingRate>20000</samplingRate></acquisitionSystem>"
        base.with_suffix(".xml").write_text(f"<parameters>{rate}</parameters>")
    return base.with_suffix(".whl")


def write_table(file, header, *columns, delimiter=",", decimal=".", above="", below=""):
    def spell(value):
        return value if isinstance(value, str) else f"{value:.10g}".replace(".", decimal)

    rows = [delimiter.join(map(spell, row)) for row in zip(*columns, strict=True)]
    file.parent.mkdir(exist_ok=True)
    lines = [delimiter.join(header)] * bool(header) + rows
    file.write_text(above + "\n".join(lines) + "\n" + below, encoding="utf-8")
    return file
