/* The formulas of CHLO's functions and of batch normalisation. */
#include "import/translate/formula.h"

/* clang-format off */
const plait_formula plait_formulas[] = {
    /* Elementary functions, in forms that neither cancel nor overflow too soon. */
    {"acos", "x", "atan2(sqrt((1 - x) * (1 + x)), x)"},
    {"asin", "x", "atan2(x, sqrt((1 - x) * (1 + x)))"},
    {"atan", "x", "atan2(x, 1)"},
    {"acosh", "x",
     "t = x - 1;"
     "x < 1 ? nan : x > 1e9 ? log(x) + log(2) : log_plus_one(t + sqrt(t * (x + 1)))"},
    {"asinh", "x",
     "a = abs(x);"
     "sign(x) * (a > 1e9 ? log(a) + log(2) : log_plus_one(a + a * a / (1 + sqrt(1 + a * a))))"},
    {"atanh", "x", "x == 0 ? x : (log_plus_one(x) - log_plus_one(-x)) / 2"},
    {"exp2", "x", "power(2, x)"},
    {"log2", "x",
     "y = log(x) * 1.4426950408889634; whole = round_nearest_even(y);"
     "power(2, whole) == x ? whole : y"},
    {"half_exp", "a", "root = exponential(a / 2); root * (root / 2)"},
    {"cosh", "x", "a = abs(x); e = exponential(a); a < 40 ? (e + 1 / e) / 2 : half_exp(a)"},
    {"sinh", "x",
     "a = abs(x); m = exponential_minus_one(a);"
     "sign(x) * (a < 40 ? (m + m / (m + 1)) / 2 : half_exp(a))"},
    {"is_inf", "x", "abs(x) == inf"},
    {"is_neg_inf", "x", "x == -inf"},
    {"is_pos_inf", "x", "x == inf"},

    /* The same of x + iy, after Kahan, "Branch cuts for complex elementary functions". */
    {"complex_acos", "x y",
     "p = sqrt(complex(1 - x, -y)); q = sqrt(complex(1 + x, y));"
     "complex(2 * atan2(real(p), real(q)), asinh(real(q) * imag(p) - imag(q) * real(p)))"},
    {"complex_asin", "x y",
     "p = sqrt(complex(1 - x, -y)); q = sqrt(complex(1 + x, y));"
     "complex(atan2(x, real(p) * real(q) - imag(p) * imag(q)),"
     "        asinh(real(p) * imag(q) - imag(p) * real(q)))"},
    {"complex_atan", "x y", "w = complex_atanh(-y, x); complex(imag(w), -real(w))"},
    {"complex_acosh", "x y",
     "p = sqrt(complex(x - 1, y)); q = sqrt(complex(x + 1, y));"
     "complex(asinh(real(p) * real(q) + imag(p) * imag(q)), 2 * atan2(imag(p), real(q)))"},
    {"complex_asinh", "x y", "w = complex_asin(y, -x); complex(-imag(w), real(w))"},
    {"complex_atanh", "x y",
     "a = abs(x); h = abs(complex(1 - a, y));"
     "complex(sign(x) * log_plus_one(4 * (a / h) / h) / 4,"
     "        atan2(2 * y, (1 - a) * (1 + a) - y * y) / 2)"},
    {"complex_exp2", "x y", "a = y * log(2); complex(exp2(x) * cosine(a), y == 0 ? y : exp2(x) * sine(a))"},
    {"complex_log2", "x y", "w = log(complex(x, y)); complex(real(w) / log(2), imag(w) / log(2))"},
    {"complex_cosh", "x y", "complex(cosh(x) * cosine(y), sinh(x) * sine(y))"},
    {"complex_sinh", "x y", "complex(sinh(x) * cosine(y), cosh(x) * sine(y))"},

    /* The gamma family: ten steps of the recurrence, an asymptotic series, and a reflection. */
    {"positive_lgamma", "x",
     "z = x < 10 ? x + 10 : x; w = 1 / (z * z);"
     "steps = x * (x + 1) * (x + 2) * (x + 3) * (x + 4);"
     "steps = steps * (x + 5) * (x + 6) * (x + 7) * (x + 8) * (x + 9);"
     "series = 1 / 1680 - w * (1 / 1188 - w * (691 / 360360 - w / 156));"
     "series = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * series))) / z;"
     "sum = (z - 0.5) * (log(z) - 1) + (log(2 * pi) - 1) / 2 + series;"
     "x == 1 | x == 2 ? 0 : x < 10 ? sum - log(steps) : sum"},
    {"lgamma", "x",
     "g = positive_lgamma(x < 0 ? 1 - x : x);"
     "wave = abs(sine(pi * (x - round_nearest_even(x))));"
     "abs(x) == inf ? inf : x < 0 ? log(pi) - log(wave) - g : g"},
    {"positive_digamma", "x",
     "z = x + 10; w = 1 / (z * z);"
     "steps = 1 / (x + 9) + 1 / (x + 8) + 1 / (x + 7) + 1 / (x + 6) + 1 / (x + 5);"
     "steps = steps + 1 / (x + 4) + 1 / (x + 3) + 1 / (x + 2) + 1 / (x + 1) + 1 / x;"
     "series = 1 / 240 - w * (1 / 132 - w * (691 / 32760 - w / 12));"
     "log(z) - 0.5 / z - w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w * series))) - steps"},
    {"digamma", "x",
     "g = positive_digamma(x > 0 ? x : 1 - x); part = x - round_nearest_even(x);"
     "x > 0 ? g : part == 0 ? nan : g - pi / tan(pi * part)"},
    {"zeta", "s q",
     "z = q + 10; w = 1 / (z * z);"
     "steps = power(q + 9, -s) + power(q + 8, -s) + power(q + 7, -s) + power(q + 6, -s);"
     "steps = steps + power(q + 5, -s) + power(q + 4, -s) + power(q + 3, -s);"
     "steps = steps + power(q + 2, -s) + power(q + 1, -s) + power(q, -s);"
     "series = 1 / 74724249600 - (s + 13) * (s + 14) * w * 3617 / 10670622842880000;"
     "series = 691 / 1307674368000 - (s + 11) * (s + 12) * w * series;"
     "series = 1 / 47900160 - (s + 9) * (s + 10) * w * series;"
     "series = 1 / 1209600 - (s + 7) * (s + 8) * w * series;"
     "series = 1 / 30240 - (s + 5) * (s + 6) * w * series;"
     "series = 1 / 720 - (s + 3) * (s + 4) * w * series;"
     "series = 1 / 12 - (s + 1) * (s + 2) * w * series;"
     "sum = steps + power(z, 1 - s) * (1 / (s - 1) + 0.5 / z + s * w * series);"
     "is_pole = q <= 0 & q == floor(q);"
     "s == 1 ? inf : s < 1 ? nan : is_pole ? (remainder(s, 2) == 0 ? inf : nan) : sum"},
    {"polygamma", "n x",
     "size = exponential(lgamma(n + 1)) * zeta(n + 1, x);"
     "n == 0 ? digamma(x) : n < 0 | n > floor(n) ? nan : remainder(n, 2) == 1 ? size : -size"},

    /* The series interpolates (1 + 2a) exp(a^2) erfc(a) at Chebyshev nodes. Splitting a keeps the
     * rounding of its square out of the exponential. */
    {"positive_erfc", "a",
     "a = minimum(a, 30); high = floor(a * 65536) / 65536;"
     "series = chebyshev((a - 4) / (a + 4), "
     "1.177483200537448699, -7.2607966203019005e-3, -0.0812651232361849979, "
     "0.06009212804122225, -0.0287539355802766603, 0.01059566336347286, "
     "-3.1369272945542642e-3, 7.456494372536184e-4, -1.369696503010054e-4, "
     "1.71838616003009e-5, -7.15836462345e-7, -2.426139944245e-7, 5.57657093957e-8, "
     "-2.1057869514e-9, -1.1717889352e-9, 1.909835517e-10, 1.40887176e-11, -6.9011083e-12, "
     "9.16796e-14, 2.145451e-13, -1.47166e-14, -6.6687e-15, 7.505e-16, 2.22e-16, -3.17e-17); "
     "series / (1 + 2 * a) * exponential((high - a) * (high + a)) * exponential(-high * high)"},
    {"erfc", "x", "e = positive_erfc(abs(x)); x < 0 ? 2 - e : e"},

    /* Winitzki's approximation, then three steps of Halley's method on erf(y) = a. */
    {"erf_inv_step", "y a",
     "miss = a < 0.5 ? erf(y) - a : 1 - a - positive_erfc(y);"
     "step = miss * exponential(y * y) * (sqrt(pi) / 2);"
     "y - step / (1 + y * step)"},
    {"erf_inv", "x",
     "a = abs(x); l = -log_plus_one(-a * a) / 0.147; m = 4.33 - 0.0735 * l;"
     "y = a < 0.1 ? a * sqrt(pi) / 2 : sqrt(sqrt(m * m + l) - m);"
     "y = erf_inv_step(erf_inv_step(erf_inv_step(y, a), a), a);"
     "sign(x) * (a == 1 ? inf : y)"},

    /* The series interpolates exp(-a) I1(a) (1 + a)^(3/2) / a at Chebyshev nodes. */
    {"bessel_i1e", "x",
     "a = abs(x);"
     "series = chebyshev((a - 6) / (a + 6), "
     "0.4791806270773014336, -0.0870993865359669121, -8.1614375141616016e-3, "
     "0.0285557818538129145, -0.0201773010561201362, 8.4580908522593218e-3, "
     "-1.7714815338032029e-3, -3.281103318570867e-4, 4.028377154858397e-4, "
     "-1.258396020832012e-4, -1.3371820642927e-6, 1.21590400215986e-5, -1.1620481975427e-6, "
     "-1.6995307174711e-6, 4.454739360514e-7, 1.705684293353e-7, -6.06530507631e-8, "
     "-2.99501168125e-8, 1.11304496834e-8, 4.7016185096e-9, -1.3805238985e-9, "
     "-1.0304563496e-9, 1.752411207e-10, 2.007647155e-10, 8.854664e-13, -4.08754907e-11, "
     "-7.012894e-12, 6.6346319e-12, 3.0256742e-12, -7.317197e-13, -8.228316e-13, -6.64391e-14, "
     "1.67634e-13, 6.41746e-14, -1.82657e-14, -2.11507e-14, -2.7837e-15, 4.0943e-15, "
     "2.1846e-15, -1.923e-16, -6.209e-16, -2.007e-16, 7.68e-17, 8.45e-17); "
     "a == inf ? 0 : x / (1 + a) * series / sqrt(1 + a)"},

    /* In the gradient, both means are over all dimensions but the feature's. */
    {"standardise", "x mean variance epsilon", "(x - mean) / sqrt(variance + epsilon)"},
    {"rescale", "standard scale offset", "standard * scale + offset"},
    {"batch_norm_gradient", "g standard scale variance epsilon mean_of_g mean_of_product",
     "scale / sqrt(variance + epsilon) * (g - mean_of_g - standard * mean_of_product)"},

    /* From u, which is uniform between 0 and 1 and is neither. */
    {"uniform", "u low high", "low + u * (high - low)"},
    {"normal", "u mean deviation", "mean + deviation * sqrt(2) * erf_inv(2 * u - 1)"},
    {0},
};
/* clang-format on */
