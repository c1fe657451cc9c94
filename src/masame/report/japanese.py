"""Every phrase of the report and its pictures in Japanese, by its English template."""

PHRASES = {
    "predicted {}": "{} の予測値",
    "residual (actual − predicted)": "残差（実測値 − 予測値）",
    "actual {}": "{} の実測値",
    "probability": "確率",
    "prediction": "予測",
    "95% of these rows": "データの 95% の範囲",
    "95% for the mean": "平均の 95% 信頼区間",
    "95% for a new row": "95% 予測区間",
    "Held at": "固定した値：",
    "missing": "欠損",
    "and {} more at typical values": "ほか {} 列は中央値または最頻値",
    "{} taken for {} ({:,})": "{} を {} と予測（{:,} 行）",
    "The background is the model's prediction, and the points are actual rows. Each row has "
    "its own values in any other columns, so it need not match the background.": (
        "背景はモデルの予測、点は実際の行です。"
        "ほかの列の値は行ごとに違うため、点と背景は一致するとは限りません。"
    ),
    "Each cell counts rows.": "数字は行数です。",
    "The commonest mistakes: {}.": "多かった誤り：{}。",
    "A perfect prediction would lie on the dashed line.": (
        "予測が完全に当たると、点は破線の上に並びます。"
    ),
    "The solid line is the mean error. Above zero, the model predicts too little.": (
        "実線は誤差の平均です。0 より上では、予測が小さすぎます。"
    ),
    "The line is the model's prediction, and the points are rows of the data.": (
        "線はモデルの予測、点は実際の行です。"
    ),
    "and {:,} more": "ほか {:,} 件",
    "It made no mistake.": "誤りはありませんでした。",
    "; ": "、",
    "Rows: {:,}. Input columns: {:,}. Target: {}.": (
        "データは {:,} 行、入力は {:,} 列で、予測の対象は「{}」です。"
    ),
    "The data was read from {}.": "{} を読み込みました。",
    "There were no warnings about the data.": "データについての警告はありませんでした。",
    "This branch has {:,} leaves, which are not listed.": (
        "この枝の先にある {:,} 個の葉は省略しています。"
    ),
    "{:,} smaller terms are not listed.": "影響の小さい {:,} 項は省略しています。",
    "All rows": "すべての行",
    "mostly {}": "最多は {}",
    "{} on average": "平均 {}",
    " and ": " かつ ",
    "Rule: {}": "条件：{}",
    "Predicting {}": "「{}」の予測",
    "A {} ({}), fitted on {:,} rows": "{}（{}）・学習データ {:,} 行",
    "Start from the intercept, then add each coefficient times its column. A level's "
    "coefficient is its difference from the reference level.": (
        "切片に、各列の値と係数の積を足していきます。カテゴリの係数は、基準の水準との差を表します。"
    ),
    "Each term reads its input as held within the range beside it.": (
        "各項では、入力を横に示した範囲に収めてから計算します。"
    ),
    "Log-odds above 0 mean a probability above one half.": (
        "対数オッズが 0 より大きければ、確率は 50% を超えます。"
    ),
    "The tree is too large to list whole, but the next sections use all of it.": (
        "木が大きいため一部を省略していますが、以降の節では木の全体を使います。"
    ),
    "Start at the top and follow the conditions that hold for a row, down to a leaf.": (
        "上から順に、当てはまる条件をたどって葉まで進みます。"
    ),
    "Counts and shares here describe the training rows.": (
        "ここでの行数と割合は、学習データのものです。"
    ),
    "The class with the highest score is the prediction.": (
        "スコアが最も高いクラスが予測になります。"
    ),
    "{} to {}": "{} 〜 {}",
    "Term": "項",
    "Coefficient": "係数",
    "log-odds of {} against {}": "{} の対数オッズ（基準は {}）",
    "number": "数値",
    "category": "カテゴリ",
    "true or false": "真偽値",
    "date": "日付",
    "date and time": "日時",
    "time of day": "時刻",
    "duration": "時間の長さ",
    "95% interval": "95% 信頼区間",
    "p": "p 値",
    "Column": "列",
    "Read as": "種類",
    "Values": "値",
    "Missing": "欠損",
    "intercept": "切片",
    "{} ({})": "{}（{}）",
    "reference level": "基準の水準",
    "not used by the model": "このモデルでは未使用",
    "in seconds": "単位は秒",
    "{} lies beyond the range of its term, so the equation reads it as {}.": (
        "「{}」は項の有効範囲の外なので、式では {} として計算します。"
    ),
    "{} lies outside the training range, so treat this with care.": (
        "「{}」は学習データの範囲の外です。予測の扱いに注意してください。"
    ),
    "{} cannot be read. Correct it, or leave it empty.": (
        "「{}」の値を読み取れません。直すか、空欄にしてください。"
    ),
    "This equation needs a value for {}.": "この式には「{}」の値が必要です。",
    "These values are too large to compute with.": "値が大きすぎて計算できません。",
    "(this row: {})": "（この行は {}）",
    "(missing)": "（欠損）",
    "(a new level)": "（未知の値）",
    "model": "モデル",
    "1 leaf": "葉 1 個",
    "{:,} leaves": "葉 {:,} 個",
    "1 term": "1 項",
    "{:,} terms": "{:,} 項",
    "{}, {}": "{}、{}",
    "On rows it had not seen, the model's {} was off by {} on average (95% interval {}). "
    "Always guessing the mean is off by {}.": (
        "学習に使っていない行で試すと、「{}」の予測は平均で {} ずれました（95% 信頼区間 {}）。"
        "いつも平均値を答えた場合のずれは {} です。"
    ),
    "Half of its predictions were within {}, and nine in ten within {}.": (
        "予測の半数はずれが {} 以内、9 割は {} 以内でした。"
    ),
    "It is not clearly better than guessing, so do not rely on it.": (
        "定数予測より良いとは言えないため、この予測には頼らないでください。"
    ),
    "The {} ({}) did about as well.": "{}（{}）も同程度の成績でした。",
    "On rows it had not seen, the model got {} right {} of the time (95% interval {}). "
    "Always guessing the commonest class gets {}.": (
        "学習に使っていない行で試すと、「{}」の正解率は {} でした（95% 信頼区間 {}）。"
        "いつも最も多いクラスを答えた場合は {} です。"
    ),
    "Average error": "平均誤差",
    "Every figure is from the same {:,} held-out rows: each model was fitted afresh on each "
    "of {} folds, and tested only on rows that fit never saw.": (
        "数値はすべて、同じ {:,} 行での交差検証によるものです。"
        "各モデルを {} 回学習し直し、その回の学習に使わなかった行だけで評価しました。"
    ),
    "The small figures are 95% intervals.": "小さい数字は 95% 信頼区間です。",
    "Average error is the mean absolute error. R² is 1 for a perfect model, and 0 for one no "
    "better than the mean.": (
        "平均誤差は、誤差の絶対値の平均です。"
        "R² は完全な予測で 1、平均値を答えるのと同程度なら 0 になります。"
    ),
    "This model is that guess.": "このモデルは、その定数予測そのものです。",
    "It is clearly better than guessing.": "定数予測より明らかに優れています。",
    "By {}, it is worse than guessing, so do not rely on it.": (
        "{} で見ると定数予測に劣るため、この予測には頼らないでください。"
    ),
    "It has the best {} of the models tried.": ("試したモデルの中で、{} が最も高い結果でした。"),
    "It is the smallest model within one standard error of the best, the {}.": (
        "最良の{}との差が 1 標準誤差以内のモデルのうち、最も小さいモデルです。"
    ),
    "The {} ({}) did clearly better.": "{}（{}）のほうが明らかに良い成績でした。",
    "constant guess": "定数予測",
    "linear model": "線形モデル",
    "ridge regression": "リッジ回帰",
    "logistic regression": "ロジスティック回帰",
    "decision tree": "決定木",
    "linear tree": "線形木",
    "With so few rows, all of these figures are rough.": (
        "行数が少ないため、どの数値も大まかな目安です。"
    ),
    "Accuracy": "正解率",
    "Brier skill": "Brier スキル",
    "It was tested only on rows later than those it learnt from.": (
        "評価には、学習に使った行より後の時点の行だけを使いました。"
    ),
    "The rows of one group stayed together.": (
        "同じグループの行は、学習用と評価用に分けていません。"
    ),
    "Rows count by their weight.": "各行は重みに応じて数えています。",
    "Brier skill judges the probabilities: 1 is perfect, and 0 is no better than the class "
    "shares.": (
        "Brier スキルは確率の良さを表し、完全な予測で 1、"
        "クラスの構成比を答えるのと同程度なら 0 になります。"
        ""
    ),
    "{:,} equations": "{:,} 本の式",
    "1. How good is it?": "1. どのくらい当たるか",
    "Model": "モデル",
    "this model": "このモデル",
    "2. The model": "2. モデルの中身",
    "Unfold all": "すべて開く",
    "The marked path is that of the row in section 4.": (
        "色の付いた経路は、4 節で入力した行のものです。"
    ),
    "Fold all": "すべて閉じる",
    "3. What matters, and where it errs": "3. 効いている列と、外れ方",
    "What matters": "効いている列",
    "Each column's share of what the model learnt from the training rows. Columns that move "
    "together split the credit, and none of this shows cause.": (
        "モデルが学習データから得た情報のうち、各列が占める割合です。"
        "連動する列どうしは割合を分け合います。因果関係を示すものではありません。"
    ),
    "The model uses none of the columns.": "このモデルは、どの列も使っていません。",
    "Where it errs, on held-out rows": "学習に使っていない行での外れ方",
    "predicted": "予測",
    "actual": "実際",
    "What it predicts": "予測の様子",
    "4. Try a row": "4. 値を入れて試す",
    "The inputs start at typical values. Change any, or empty one to make it missing.": (
        "最初は代表的な値が入っています。自由に書き換えてください。空欄は欠損として扱います。"
    ),
    "The other {:,} columns do not affect the prediction.": (
        "ほかの {:,} 列は予測に影響しません。"
    ),
    "This part needs JavaScript.": "この機能には JavaScript が必要です。",
    "5. The data, and how to repeat this": "5. データと再現方法",
    "What was left out or reinterpreted": "除外したもの、読み替えたもの（英語）",
    "To repeat this run": "再現する方法",
}
