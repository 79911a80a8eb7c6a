# Written by edge_vla_eval.studies.naming.calibration. Do not edit.
artwork: {bias: -10.55, score: 1.09, agreement: 1.71, beaten: -0.42, is_logo: -4.22,
  hand_set: 1.0}
photo: {bias: 2.5, score: 0.11, lag: -0.77, agreement: -0.84}
