// Bins place a threshold only roughly. Where the target jumps, the few rows left on the wrong
// side would bend both equations, so the threshold is moved, row by row, between them.
#include <algorithm>
#include <cmath>

#include "linear_tree/splits.hpp"

namespace masame::linear_tree {
namespace {

constexpr double REACH = 0.1;  // the share of the rows, on either side, that may change sides

// The side's rows with a value, of those nearest to the threshold, and all that tie with them.
std::vector<unsigned> nearest(const Column& column, const Leaf& side, double sign, size_t count) {
    std::vector<unsigned> rows;
    for (const unsigned row : side.rows)
        if (column.bins[row] != column.gap_bin()) rows.push_back(row);
    if (rows.size() <= count) return rows;
    const auto distance = [&](unsigned row) { return sign * column.values[row]; };
    std::ranges::nth_element(rows, rows.begin() + std::ptrdiff_t(count), {}, distance);
    const double limit = distance(rows[count]);
    std::erase_if(rows, [&](unsigned row) { return distance(row) > limit; });
    return rows;
}

}  // namespace

Split sharpen(const Sample& sample, Split split, const Leaf& left, const Leaf& right, const Recipe& recipe) {
    const Column& column = sample.columns[split.column];
    if (column.is_category) return split;
    const size_t total = left.rows.size() + right.rows.size(), count = size_t(REACH * double(total));
    std::vector<unsigned> rows = nearest(column, left, -1, count);
    size_t left_rows = left.rows.size() - rows.size();
    double left_weight = left.weight;
    for (const unsigned row : rows) left_weight -= sample.weights[row];
    const std::vector<unsigned> beyond = nearest(column, right, 1, count);
    if (beyond.empty()) return split;
    rows.insert(rows.end(), beyond.begin(), beyond.end());
    std::ranges::sort(rows, {}, [&](unsigned row) { return std::pair(column.values[row], row); });
    const std::vector<double> if_left = errors(sample, left, rows, false), if_right = errors(sample, right, rows, false);
    double cost = 0, least = INF, standing = INF, best = split.threshold, errors_here = 0;
    for (size_t i = 0; i + 1 < rows.size(); ++i) {
        cost += sample.weights[rows[i]] * (if_left[i] - if_right[i]);
        left_weight += sample.weights[rows[i]];
        ++left_rows;
        const double value = column.values[rows[i]];
        const bool allowed = std::min(left_rows, total - left_rows) >= recipe.min_rows &&
                             std::min(left_weight, left.weight + right.weight - left_weight) >= recipe.min_weight;
        if (allowed && value < column.values[rows[i + 1]] && cost < least) least = cost, best = value;
        if (value <= split.threshold) standing = cost;
        errors_here += value <= split.threshold ? if_left[i] : if_right[i];
    }
    // Some other place always looks a little better, by chance.
    if (standing - least > 8 * errors_here / double(rows.size())) split.threshold = best;
    return split;
}

}  // namespace masame::linear_tree
