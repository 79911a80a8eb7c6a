format: 1
scenes: [scene.yaml]
sets:
  mine:
    words:
      where was the red cube?: red cube
      have you seen a zebra?: null
    pictures: [seven]
    unseen_pictures: [{text: "9"}]
