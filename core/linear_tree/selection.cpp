// Backward elimination on the loss's quadratic approximation. With M the inverse Hessian, forcing
// a set S of coefficients to zero costs β_Sᵀ (M_SS)⁻¹ β_S, and no pass over the rows is needed.
#include "linear_tree/selection.hpp"

#include <algorithm>
#include <map>

namespace masame::linear_tree {
namespace {

// The target has unit variance. Below this, what is left of it is rounding.
constexpr double LEAST_NOISE = 1e-12;

// The Newton step's end, with each inverse Hessian left in the problem.
Grid solve(const std::vector<Grid>& hessians, const Grid& pull, Problem& problem) {
    Grid best = problem.beta;
    problem.inverses.clear();
    for (size_t e = 0; e < best.rows; ++e) {
        const Grid& inverse = problem.inverses.emplace_back(ridge_inverse(hessians[e], problem.ridges));
        for (size_t t = 0; t < best.columns; ++t) {
            const double force = pull[e][t] + problem.ridges[t] * (problem.prior[e][t] - problem.beta[e][t]);
            for (size_t u = 0; u < best.columns; ++u) best[e][u] += inverse[t][u] * force;
        }
    }
    return best;
}

double freedom(const Problem& problem, size_t t) {
    double sum = 0;
    for (const Grid& inverse : problem.inverses) sum += 1 - problem.ridges[t] * inverse[t][t];
    return std::max(sum, 0.0);
}

// The residual variance after a step δ. As (H + Λ)δ = g + Λ(prior - β), the squared error falls
// by 2gδ - δᵀHδ = δ · (g - Λ(prior - best)).
double noise_at(const Grid& best, const Grid& pull, const Problem& problem, double loss, double weight) {
    for (size_t t = 0; t < best.columns; ++t) {
        const double step = best[0][t] - problem.beta[0][t];
        loss -= step * (pull[0][t] - problem.ridges[t] * (problem.prior[0][t] - best[0][t]));
        weight -= freedom(problem, t);
    }
    return std::max(loss / std::max(weight, 1.0), LEAST_NOISE);
}

class Elimination {
public:
    Elimination(const Recipe& recipe, const Terms& terms, Problem& problem, Grid& best, double noise)
        : recipe_(recipe), terms_(terms), problem_(problem), best_(best), noise_(noise) {
        for (size_t t = 1; t <= terms.size(); ++t) alive_.push_back(t);
    }

    void run() {
        while (drop_weakest_term() || drop_weakest_column()) {
        }
    }

    const std::vector<size_t>& alive() const { return alive_; }

    double toll(size_t t) const { return recipe_.toll * freedom(problem_, t) + terms_[t - 1].search; }

private:
    bool crowded(size_t t) const {
        const auto sibling = [&](size_t u) {
            return terms_[u - 1].column == terms_[t - 1].column && terms_[u - 1].is_hinge();
        };
        return terms_[t - 1].is_hinge() && size_t(std::ranges::count_if(alive_, sibling)) > recipe_.max_hinges;
    }

    bool drop_weakest_term() {
        size_t weakest = 0;
        double least = INF;
        for (const size_t t : alive_) {
            double cost = 0;
            for (size_t e = 0; e < best_.rows; ++e) cost += best_[e][t] * best_[e][t] / problem_.inverses[e][t][t];
            const double worth = cost / noise_ - toll(t);
            // Of terms that tie within rounding, the last one goes.
            if (worth < least + 1e-7 && (worth < 1e-3 || crowded(t))) least = worth, weakest = t;
        }
        if (weakest) drop(weakest);
        return weakest;
    }

    bool drop_weakest_column() {
        std::map<size_t, std::vector<size_t>> columns;
        for (const size_t t : alive_) columns[terms_[t - 1].column].push_back(t);
        const std::vector<size_t>* weakest = nullptr;
        double least = columns.size() > recipe_.max_columns ? INF : 0;
        for (const auto& [column, members] : columns)
            if (const double worth = worth_of(members); worth < least + 1e-7) least = worth, weakest = &members;
        if (!weakest) return false;
        for (const size_t t : *weakest) drop(t);
        return true;
    }

    double worth_of(const std::vector<size_t>& members) const {
        const size_t m = members.size();
        Grid block(m, m);
        std::vector<double> least(m);
        double worth = 0;
        for (size_t e = 0; e < best_.rows; ++e) {
            for (size_t i = 0; i < m; ++i) {
                for (size_t j = 0; j < m; ++j) block[i][j] = problem_.inverses[e][members[i]][members[j]];
                block[i][m] = best_[e][members[i]];
                least[i] = 1e-14 * block[i][i];
            }
            factorize(block, least);
            for (size_t i = 0; i < m; ++i) worth += block[i][m] * block[i][m] / noise_;
        }
        for (const size_t t : members) worth -= toll(t);
        return worth;
    }

    void drop(size_t t) {
        for (size_t e = 0; e < best_.rows; ++e) {
            Grid& inverse = problem_.inverses[e];
            for (double* beta : {best_[e], problem_.beta[e]}) {
                const double shift = beta[t] / inverse[t][t];
                for (size_t u = 0; u < best_.columns; ++u) beta[u] -= shift * inverse[t][u];
                beta[t] = 0;
            }
            drop_from_inverse(inverse, t);
        }
        std::erase(alive_, t);
    }

    const Recipe& recipe_;
    const Terms& terms_;
    Problem& problem_;
    Grid& best_;
    double noise_;
    std::vector<size_t> alive_;
};

void cut_down(Problem& problem, std::span<const size_t> kept) {
    problem.beta = problem.beta.with_columns(kept);
    problem.prior = problem.prior.with_columns(kept);
    for (Grid& inverse : problem.inverses) inverse = inverse.with_rows(kept).with_columns(kept);
    for (size_t t = 0; t < kept.size(); ++t) problem.ridges[t] = problem.ridges[kept[t]];
    problem.ridges.resize(kept.size());
}

}  // namespace

double Problem::penalty(const Grid& at) const {
    double sum = 0;
    for (size_t e = 0; e < at.rows; ++e)
        for (size_t t = 1; t < at.columns; ++t)
            sum += ridges[t] * (at[e][t] - prior[e][t]) * (at[e][t] - prior[e][t]);
    return sum;
}

Selection select_terms(const Region& region, const Recipe& recipe, double parent_noise,
                       Design& design, Problem& problem) {
    const Residuals residuals = region.loss.at(product(problem.beta, design.by_term));
    const Grid pull = product(residuals.g, design.by_row);
    std::vector<Grid> hessians;
    for (size_t e = 0; e < pull.rows; ++e) {
        hessians.push_back(normal_equations(design.by_row, residuals.active(e), residuals.h[e], residuals.g[e]));
        problem.prior[e][0] = problem.beta[e][0];
    }
    Selection selection{{0}, 0, 0, 1, recipe.ridge};
    problem.ridges = design.ridges(selection.ridge);
    Grid best = solve(hessians, pull, problem);
    // A coefficient strays from its parent's by about as much as the parent leaves unexplained.
    // So the ridge goes with the ratio of the two noises, and vanishes where the fit is exact.
    for (int round = 0; !region.loss.classify && round < 8; ++round) {
        selection.noise = noise_at(best, pull, problem, residuals.loss, region.weight);
        const double ridge = std::max(recipe.ridge * std::min(selection.noise / parent_noise, 1.0),
                                      1e-9 * region.weight);
        if (ridge > 0.7 * selection.ridge) break;
        problem.ridges = design.ridges(selection.ridge = ridge);
        best = solve(hessians, pull, problem);
    }
    Elimination elimination(recipe, design.terms, problem, best, selection.noise);
    elimination.run();
    for (const size_t t : elimination.alive()) {
        selection.kept.push_back(t);
        selection.complexity += elimination.toll(t);
    }
    if (!region.loss.classify) problem.beta = best;
    selection.penalty = problem.penalty(problem.beta);
    cut_down(problem, selection.kept);
    selection.penalty -= problem.penalty(problem.beta);
    design.keep(selection.kept);
    return selection;
}

}  // namespace masame::linear_tree
