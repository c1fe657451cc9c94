#include "tree/cluster/shard.hpp"

#include <cstring>

namespace masame::tree {
namespace {

// Where each slot's rows start, once they are in order of slot.
std::vector<std::size_t> starts_of(std::span<const std::int32_t> slots, std::size_t count) {
    std::vector<std::size_t> starts(count + 1);
    for (const std::int32_t slot : slots) starts[slot + 1] += slot >= 0;
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    return starts;
}

// Never puts a larger value in a lower part, and always parts the window's two ends.
std::size_t part_of(double x, const Window& window, Opening opening) {
    const double width = window.high - window.low;
    if (!opening.by_bits && width > 0 && width < kInfinity)
        return std::min(std::size_t((x - window.low) / width * double(opening.parts)),
                        opening.parts - 1);
    const std::uint64_t first = rank_of(window.low);
    return (rank_of(x) - first) / ((rank_of(window.high) - first) / opening.parts + 1);
}

// The number of windows that start at or below x, found without a branch on the data.
std::size_t windows_reached(std::span<const Window> windows, double x) {
    const Window* first = windows.data();
    for (std::size_t count = windows.size(); count > 1; count -= count / 2)
        first += count / 2 * (first[count / 2].low <= x);
    return first - windows.data() + (first->low <= x);
}

// Sums one node's rows, a column at a time.
template <class Criterion, class Matrix>
class Grouper {
public:
    Grouper(const Criterion& criterion, const Matrix& x, const Sample& sample, Consecutive rows)
        : criterion_(criterion),
          x_(x),
          sample_(sample),
          rows_(rows),
          stride_(kSums + criterion.width()) {
        groups.stride = stride_;
    }

    Groups groups;

    void by_level(std::size_t j, std::size_t levels) {
        clear(j, levels);
        for (std::size_t i = rows_.begin; i < rows_.end; ++i) {
            const double x = x_(sample_.row[i], j);
            add(cell(x >= 0 && x < double(levels) ? std::size_t(x) : levels), i);
        }
        for (std::size_t c = 0; c <= levels; ++c) keep(c);
    }

    // Each window's cells come after one for the stretch before it.
    void by_window(std::size_t j, std::span<const Window> windows, Opening opening) {
        const std::size_t each = opening.parts + 1 + !opening.parts,
                          gaps = windows.size() * each + 1;
        clear(j, gaps);
        std::vector<std::pair<double, Index>> gathered;
        read(j);
        for (std::size_t i = rows_.begin; i < rows_.end; ++i) {
            const double x = values_[i - rows_.begin];
            const std::size_t k = windows_reached(windows, x);
            const Window& window = windows[k - (k > 0)];
            if (!((k > 0) & (x <= window.high))) [[likely]] {
                add(cell(x == x ? k * each : gaps), i);
            } else if (opening.parts || window.low == window.high) {
                double* group =
                    cell((k - 1) * each + 1 + (opening.parts ? part_of(x, window, opening) : 0));
                group[kLow] = std::min(group[kLow], x), group[kHigh] = std::max(group[kHigh], x);
                add(group, i);
            } else {
                gathered.emplace_back(x, Index(i));
            }
        }
        std::ranges::sort(gathered, {}, &std::pair<double, Index>::first);
        auto next = gathered.begin();
        for (std::size_t c = 0; c <= gaps; ++c) {
            keep(c);
            if (c % each != 1 || c == gaps) continue;
            for (; next != gathered.end() && next->first <= windows[c / each].high; ++next)
                add(group_of_value(c, next->first), next->second);
        }
    }

private:
    // A loop of loads alone lets their cache misses overlap.
    void read(std::size_t j) {
        values_.resize(rows_.size());
        for (std::size_t k = 0; k < rows_.size(); ++k) values_[k] = x_(sample_.row[rows_[k]], j);
    }

    // Makes that many empty cells, and one more for the gaps.
    void clear(std::size_t j, std::size_t count) {
        cells_.assign((count + 1) * stride_, 0.0);
        for (std::size_t c = 0; c <= count; ++c) {
            double* group = cell(c);
            group[kColumn] = double(j), group[kCell] = c < count ? double(c) : kGapCell;
            group[kLow] = kInfinity, group[kHigh] = -kInfinity;
        }
    }

    double* cell(std::size_t c) { return &cells_[c * stride_]; }

    void add(double* group, std::size_t i) const {
        criterion_.add_to(group + kSums, i);
        if constexpr (kIsSquared<Criterion>) {
            const double residual = sample_.y[i] - criterion_.center();
            group[kSquares] += sample_.weight_of(Index(i)) * residual * residual;
        }
    }

    void keep(std::size_t c) {
        if (cell(c)[kSums] > 0) groups.append(cell(c));
    }

    double* group_of_value(std::size_t c, double x) {
        double* last = groups.size() ? &groups.numbers[groups.numbers.size() - stride_] : nullptr;
        if (last && last[kColumn] == cell(c)[kColumn] && last[kLow] == x) return last;
        double* group = groups.append(cell(c));
        group[kLow] = group[kHigh] = x;
        return group;
    }

    const Criterion& criterion_;
    const Matrix x_;
    const Sample& sample_;
    const Consecutive rows_;
    const std::size_t stride_;
    std::vector<double> cells_;
    Buffer<double> values_;
};

}  // namespace

Shard::Shard(const Brief& brief, const AnyDense& x, Problem rows,
             std::span<const std::int32_t> slots, std::size_t count)
    : brief_(brief),
      x_(x),
      starts_(starts_of(slots, count)),
      sample_(starts_.back(), 1, rows.weights) {
    std::vector<std::size_t> next = starts_;
    for (std::size_t i = 0; i < slots.size(); ++i)
        if (slots[i] >= 0) sample_.row[next[slots[i]]++] = Index(i);
    rows.rows = sample_.row;
    sample_.copy_from(rows, 0, sample_.size());
}

std::vector<double> Shard::statistics() const {
    const std::size_t width = brief_.statistics_width();
    std::vector<double> all(size() * width);
    for (std::size_t slot = 0; slot < size(); ++slot) {
        double* own = &all[slot * width];
        own[0] = double(rows_of(slot).size());
        brief_.classes() ? add_classes(rows_of(slot), own) : add_moments(rows_of(slot), own);
    }
    return all;
}

// The first pass finds the mean, so that the second's squares lose nothing to cancellation.
void Shard::add_moments(Consecutive rows, double* statistics) const {
    const auto about = [&](double pivot) {
        return total_of<Moments>(rows.size(), [&](Moments& total, std::size_t k) {
            total.add(sample_.y[rows[k]], pivot, sample_.weight_of(Index(rows[k])));
        });
    };
    const double pivot = rows.size() ? about(sample_.y[rows.begin]).mean(sample_.y[rows.begin]) : 0;
    const Moments m = about(pivot);
    std::ranges::copy(std::array{m.weight, pivot, m.sum, m.squares, m.low, m.high}, statistics + 1);
}

void Shard::add_classes(Consecutive rows, double* statistics) const {
    double lightest = kInfinity;
    for (std::size_t i = rows.begin; i < rows.end; ++i) {
        lightest = std::min(lightest, sample_.weight_of(Index(i)));
        statistics[2 + int(sample_.y[i])] += sample_.weight_of(Index(i));
    }
    statistics[1] = lightest;
}

Buffer<double> Shard::histograms(const std::uint8_t* bins, std::size_t columns,
                                 std::span<const double> centers, const Crew& crew) const {
    const std::size_t count = starts_[centers.size()];
    Codes codes(std::vector<Binner>(columns), count);
    for (std::size_t i = 0; i < count; ++i)
        for (std::size_t k = 0; k < codes.stride; k += 4)
            std::memcpy(codes.row(i) + k, bins + sample_.row[i] * codes.stride + k, 4);
    Histogram histogram(columns, int(brief_.classes()));
    Buffer<double> all(centers.size() * histogram.totals.size());
    for (std::size_t slot = 0; slot < centers.size(); ++slot) {
        histogram.center = centers[slot];
        histogram.fill(codes, sample_, rows_of(slot), crew);
        std::ranges::copy(histogram.totals, &all[slot * histogram.totals.size()]);
    }
    return all;
}

Groups Shard::groups(std::size_t slot, Statistics node, std::span<const Window> windows,
                     Opening opening) const {
    const auto group = [&](const auto& criterion, const auto& x) {
        Grouper grouper(criterion, x, sample_, rows_of(slot));
        for (std::size_t j = 0; j < x.columns; ++j) {
            const auto own = std::ranges::equal_range(windows, double(j), {}, &Window::column);
            if (const int levels = brief_.problem.level_counts[j])
                grouper.by_level(j, levels);
            else if (!own.empty())
                grouper.by_window(j, {own.begin(), own.end()}, opening);
        }
        return std::move(grouper.groups);
    };
    return brief_.with_criterion(node, [&](auto& criterion, const auto&) {
        criterion.read_from(sample_);
        return std::visit([&](const auto& x) { return group(criterion, x); }, x_);
    });
}

}  // namespace masame::tree
