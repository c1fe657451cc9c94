// Residuals and the gradient in double-double arithmetic. Near the solution both are small
// differences of large numbers, and their errors are what limits the digits of a refined fit.
#include "linear/panel.hpp"
#include "linear/passes.hpp"

namespace masame::linear {
namespace {

using Number = Extended<double>;

// One stripe's sums for one target.
struct Sums {
    std::vector<Number> gradient;
    Number squares;
};

// The coefficients of one target, and where its residuals go.
struct Equation {
    std::size_t target;
    const double *high, *low;
    double* values;
};

template <int N>
Number sum_lanes(const Extended<Vector<N>>& lanes) {
    Number sum;
    for (int lane = 0; lane < N; ++lane) sum.add(Number{lanes.high[lane], lanes.low[lane]});
    return sum;
}

void add_sparse_rows(const Design& design, const Equation& equation, std::size_t begin,
                     std::size_t end, Sums& sums) {
    const Sparse& matrix = *design.sparse();
    for (std::size_t row = begin; row < end; ++row) {
        const std::size_t own = matrix.columns + design.group(row);
        Number r{design.targets(row, equation.target), 0.0}, weighted;
        r.add(Number{-equation.high[own], -equation.low[own]});
        for (auto e = matrix.start[row]; e < matrix.start[row + 1]; ++e) {
            const auto j = matrix.column[e];
            r.add(Number{equation.high[j], equation.low[j]}, -matrix.value[e]);
        }
        r = r.normalized();
        weighted.add(r, design.weight(row));
        for (auto e = matrix.start[row]; e < matrix.start[row + 1]; ++e)
            sums.gradient[std::size_t(matrix.column[e])].add(weighted, matrix.value[e]);
        sums.gradient[own].add(weighted);
        sums.squares.add(weighted.high * r.high);
        if (equation.values) equation.values[row * design.targets.columns] = r.high;
    }
}

// `running` keeps each term's sum lane by lane, so that lanes are added up once per stripe.
template <int N>
void add_dense_rows(const Design& design, const Equation& equation, const Panel& panel,
                    std::size_t begin, std::size_t count, double* running, Sums& sums) {
    using Wide = Extended<Vector<N>>;
    const std::size_t terms = design.term_count(), length = panel.length();
    const double* ones = panel.column(panel.width() - 1);
    alignas(64) double high[BLOCK], low[BLOCK], weights[BLOCK];
    std::copy_n(ones, length, weights);
    if (design.weights) std::copy_n(design.weights + begin, count, weights);
    std::fill_n(high, length, -equation.high[terms]);
    std::fill_n(low, length, -equation.low[terms]);
    for (std::size_t i = 0; design.groups && i < count; ++i) {
        high[i] = -equation.high[terms + design.group(begin + i)];
        low[i] = -equation.low[terms + design.group(begin + i)];
    }

    Vector<N> squares{};
    for (std::size_t i = 0; i < length; i += N) {
        Wide r{load<N>(high + i), load<N>(low + i)}, weighted;
        r.add(load<N>(panel.column(terms + equation.target) + i));
        for (std::size_t j = 0; j < terms; ++j)
            r.add(Wide{splat<N>(equation.high[j]), splat<N>(equation.low[j])},
                  -load<N>(panel.column(j) + i));
        r = r.normalized();
        weighted.add(r, load<N>(weights + i));
        squares += weighted.high * r.high;
        store(high + i, weighted.high);
        store(low + i, weighted.low);
        for (std::size_t lane = 0; equation.values && lane < N && i + lane < count; ++lane)
            equation.values[(begin + i + lane) * design.targets.columns] = r.high[lane];
    }
    sums.squares.add(total<N>(squares));

    for (std::size_t j = 0; j < terms + !design.groups; ++j) {
        const double* values = j < terms ? panel.column(j) : ones;
        Wide sum{load<N>(running + 2 * N * j), load<N>(running + 2 * N * j + N)};
        for (std::size_t i = 0; i < length; i += N)
            sum.add(Wide{load<N>(high + i), load<N>(low + i)}, load<N>(values + i));
        sum = sum.normalized();
        store(running + 2 * N * j, sum.high);
        store(running + 2 * N * j + N, sum.low);
    }
    for (std::size_t i = 0; design.groups && i < count; ++i)
        sums.gradient[terms + design.group(begin + i)].add(Number{high[i], low[i]});
}

void sum_dense_stripe(const Design& design, std::span<const Equation> equations,
                      const Stripe& stripe, std::vector<Sums>& sums) {
    const std::size_t summed = design.term_count() + 1, size = 2 * std::size_t(lanes()) * summed;
    std::vector<double> running(size * equations.size());
    Panel panel(design);
    stripe.for_blocks([&](std::size_t begin, std::size_t count) {
        panel.read(begin, count);
        for (std::size_t k = 0; k < equations.size(); ++k)
            vectorized([&]<int N>(Lanes<N>) {
                add_dense_rows<N>(design, equations[k], panel, begin, count, &running[k * size],
                                  sums[k]);
            });
    });
    vectorized([&]<int N>(Lanes<N>) {
        for (std::size_t k = 0; k < equations.size(); ++k)
            for (std::size_t j = 0; j < summed; ++j) {
                const double* lanes = &running[k * size + 2 * N * j];
                sums[k].gradient[j].add(sum_lanes<N>({load<N>(lanes), load<N>(lanes + N)}));
            }
    });
}

}  // namespace

Residuals residuals(const Design& design, const double* high, const double* low,
                    std::size_t groups, bool keep_values, Team& team) {
    const std::size_t width = design.term_count() + groups, targets = design.targets.columns;
    Residuals result;
    if (keep_values) result.values.resize(design.rows() * targets);
    std::vector<Equation> equations;
    for (std::size_t k = 0; k < targets; ++k)
        equations.push_back({k, high + k * width, low + k * width,
                             result.values.empty() ? nullptr : &result.values[k]});

    const auto parts = by_stripes(design, 2 * width * targets, team, [&](Stripe stripe) {
        std::vector<Sums> sums(targets, Sums{std::vector<Number>(width), {}});
        if (!design.sparse())
            sum_dense_stripe(design, equations, stripe, sums);
        else
            stripe.for_blocks([&](std::size_t begin, std::size_t count) {
                vectorized([&](auto) {
                    for (std::size_t k = 0; k < targets; ++k)
                        add_sparse_rows(design, equations[k], begin, begin + count, sums[k]);
                });
            });
        return sums;
    });

    for (std::size_t k = 0; k < targets; ++k) {
        Number squares;
        for (const auto& part : parts) squares.add(part[k].squares);
        result.squares.push_back(squares.high + squares.low);
        for (std::size_t j = 0; j < width; ++j) {
            Number sum;
            for (const auto& part : parts) sum.add(part[k].gradient[j]);
            result.high.push_back(sum.normalized().high);
            result.low.push_back(sum.normalized().low);
        }
    }
    return result;
}

}  // namespace masame::linear
