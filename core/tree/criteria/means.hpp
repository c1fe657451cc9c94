// Poisson deviance, and squared error of several outputs: the mean over the outputs of each.
#pragma once

#include "tree/criteria/squared.hpp"
#include "tree/criteria/sums_side.hpp"

namespace masame::tree {

class Means {
public:
    static constexpr bool kAdditive = true;
    using Side = SumsSide<Means>;
    Summary summary;

    template <class Rows>
    void summarize(const Problem& problem, const Sample& sample, const Rows& rows, double* value) {
        poisson_ = problem.settings.impurity == Impurity::poisson;
        sample_ = &sample;
        outputs_.resize(sample.outputs);
        summary = {Index(rows.size()), 0, 0, true};
        double size = 0, variance = 0;
        for (std::size_t o = 0; o < outputs_.size(); ++o) {
            const double rough = moments(rows, o, y(rows[0], o)).mean(y(rows[0], o));
            const Moments m = moments(rows, o, rough);
            const double mean = value[o] = m.mean(rough);
            summary.weight = m.weight;
            summary.pure &= m.low == m.high;
            summary.impurity += poisson_ ? deviance(rows, o, mean) : m.deviation();
            outputs_[o] = poisson_ ? Output{0, Grid(m.weight * mean)}
                                   : Output{mean, Grid(m.distance_bound(rows.size()))};
            if (m.low == m.high) continue;
            size = std::max(size, m.size());
            variance += m.deviation() / m.weight;
        }
        summary.impurity /= summary.weight * double(outputs_.size());
        if (summary.pure) return;
        weight_grid_ = Grid(summary.weight);
        totals_.assign(width(), 0.0);
        for (std::size_t k = 0; k < rows.size(); ++k) add_to(totals_.data(), rows[k]);
        summary.precision =
            sum_precision(summary.rows) + target_precision(size, std::sqrt(variance));
    }

    std::size_t width() const { return outputs_.size() + 2; }
    // Poisson forbids a child of zeros, and a constraint can hide the best set from an ordering.
    bool ordering_is_exact() const { return outputs_.size() == 1; }
    const double* totals() const { return totals_.data(); }
    double steepness() const { return kInfinity; }
    double value_of(double sum, double weight) const { return outputs_[0].center + sum / weight; }

    double add_amounts(double* sums, std::size_t i, double sign) const {
        const double w = sample_->weight_of(Index(i));
        for (std::size_t o = 0; o < outputs_.size(); ++o) {
            const auto& [center, grid] = outputs_[o];
            const double amount = w * (y(i, o) - center);
            sums[o] += sign * (poisson_ && amount > 0 ? grid.round_up_from_zero(amount)
                                                      : grid.round(amount));
        }
        return sign * weight_grid_.round_up_from_zero(w);
    }
    void add_to(double* sums, std::size_t i) const {
        sums[0] += 1;
        sums[1] += add_amounts(sums + 2, i, 1);
    }

    // A child whose Poisson mean is zero would call any later count impossible, so is not allowed.
    double gain(double weight, const double* sums) const {
        const double whole = totals_[1], other = whole - weight;
        double gain = 0;
        for (std::size_t o = 0; o < outputs_.size(); ++o) {
            const double total = totals_[o + 2], mean = total / whole;
            const double excess = sums[o] - weight * mean;
            if (!poisson_)
                gain += excess * excess * whole / (weight * other);
            else if (sums[o] > 0 && sums[o] < total)
                gain += divergence(sums[o], weight * mean) + divergence(total - sums[o], other * mean);
            else
                return -kInfinity;
        }
        return gain / double(outputs_.size());
    }

private:
    struct Output {
        double center;
        Grid grid;
    };

    // seen × log(seen / expected) − (seen − expected), which keeps its digits where they are near.
    static double divergence(double seen, double expected) {
        if (seen == 0) return expected;
        const double excess = seen - expected;
        const double log = seen < expected / 2 ? std::log(seen) - std::log(expected)
                                               : std::log1p(excess / expected);
        return std::max(seen * log - excess, 0.0);
    }

    double y(std::size_t i, std::size_t o) const { return sample_->y[i * outputs_.size() + o]; }

    template <class Rows>
    Moments moments(const Rows& rows, std::size_t o, double pivot) const {
        return total_of<Moments>(rows.size(), [&](Moments& total, std::size_t k) {
            total.add(y(rows[k], o), pivot, sample_->weight_of(rows[k]));
        });
    }

    template <class Rows>
    double deviance(const Rows& rows, std::size_t o, double mean) const {
        double sum = 0;
        for (std::size_t k = 0; k < rows.size(); ++k)
            sum += sample_->weight_of(rows[k]) * divergence(y(rows[k], o), mean);
        return sum;
    }

    bool poisson_ = false;
    const Sample* sample_ = nullptr;
    std::vector<Output> outputs_;
    Grid weight_grid_;
    std::vector<double> totals_;
};

}  // namespace masame::tree
