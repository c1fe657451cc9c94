// A worker's part: the sums over one partition's rows, for several nodes at once.
#pragma once

#include "tree/cluster/brief.hpp"
#include "tree/cluster/groups.hpp"
#include "tree/histogram.hpp"

namespace masame::tree {

// A partition's rows in order of slot, where each slot's start, and then the rows that have none.
struct Deal {
    Buffer<Index> rows, starts;

    // From each row's leaf, and each leaf's slot, which is `count` if it has none.
    Deal(std::span<const std::int64_t> leaves, std::span<const std::int32_t> slots, std::size_t count);
};

class Shard {
public:
    // `problem` has the partition's target and weights. The spans are a `Deal`'s.
    Shard(const Brief& brief, const AnyDense& x, Problem problem, Listed rows, Listed starts)
        : brief_(brief), x_(x), problem_(std::move(problem)), rows_(rows), starts_(starts) {}

    std::vector<double> statistics(std::size_t slot) const;

    // From the partition's rows × bins.
    Histogram histogram(std::size_t slot, const std::uint8_t* bins, std::size_t columns,
                        double center, const Crew& crew) const;

    // The groups of every category, and of each column that has windows.
    Groups groups(std::size_t slot, Statistics node, std::span<const Window> windows,
                  Opening opening) const;

private:
    Listed rows_of(std::size_t slot) const {
        return rows_.subspan(starts_[slot], starts_[slot + 1] - starts_[slot]);
    }
    Sample sample_of(Listed rows) const;

    const Brief brief_;
    const AnyDense x_;
    const Problem problem_;
    const Listed rows_, starts_;
};

}  // namespace masame::tree
