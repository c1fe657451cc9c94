// The client's part: from a node's merged sums to its split, or to where it must look next.
#pragma once

#include "tree/cluster/brief.hpp"
#include "tree/cluster/groups.hpp"
#include "tree/histogram.hpp"

namespace masame::tree {

struct Verdict {
    std::vector<Window> windows;
    double rows_to_sort = 0;  // in the windows that hold several values
    Split split;
};

// The windows that a histogram leaves. `ranges` has the whole range of each of its columns.
Verdict screen(const Brief& brief, Statistics node, const Histogram& histogram,
               std::span<const Binner> binners, std::span<const Window> ranges);

// The split if the groups decide it, and otherwise narrower windows.
Verdict settle(const Brief& brief, Statistics node, GroupsView groups);

}  // namespace masame::tree
