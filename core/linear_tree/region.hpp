// The rows of one leaf, and its terms laid out over them.
#pragma once

#include "linear_tree/leaf.hpp"
#include "linear_tree/loss.hpp"

namespace masame::linear_tree {

// Only the classes that occur here get an equation of their own, and two of them share one.
struct Region {
    const Sample& sample;
    Rows rows;
    std::vector<Range> ranges;
    std::vector<size_t> classes;
    Loss loss;
    double weight = 0;

    Region(const Sample& whole, Rows chosen, const std::vector<Range>* known = nullptr);

    size_t equations() const { return classes.size() > 2 ? classes.size() : 1; }

    // A leaf's coefficients as this region's equations.
    Grid narrowed(const Grid& coefficients) const;

    // The reverse. An absent class gets a constant score, worth its share of one more row.
    Grid widened(const Grid& coefficients, Grid scores) const;
};

// One row of ones, then one row per term. Ramps stop at `ranges`, if given.
Grid term_values(const Sample& sample, Rows rows, const Terms& terms,
                 const std::vector<Range>* ranges);

// The terms, centred, and the ramps among them scaled to unit variance.
struct Design {
    Terms terms;
    std::vector<double> centres, scales;
    Grid by_term, by_row;

    Design(const Region& region, Terms chosen);

    // `kept` counts the intercept as 0.
    void keep(std::span<const size_t> kept);
    Grid standardized(Grid coefficients) const;
    Grid in_units(Grid coefficients) const;

    // By coefficient. The intercept's is only enough to keep the equations solvable.
    std::vector<double> ridges(double ridge) const;
};

}  // namespace masame::linear_tree
