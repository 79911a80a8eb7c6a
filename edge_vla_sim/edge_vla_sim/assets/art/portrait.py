"""Draw the cartoon head and shoulders of a scene's ``portrait``, as SVG."""

from edge_vla_sim.assets.art.appearance import Color, Portrait

_LONG_HAIR = "M50 7C27 7 21 26 21 44C21 60 13 72 17 88H83C87 72 79 60 79 44C79 26 73 7 50 7Z"
_SHOULDERS = "M10 100C10 84 26 79 40 77H60C74 79 90 84 90 100Z"
_NECK = "M42 62H58V78C55 86 45 86 42 78Z"
_FRINGES = {
    "short": "M28 45C21 22 32 8 52 9C70 8 79 24 72 45C71 36 69 31 65 26C55 30 43 29 35 26"
    "C31 31 29 36 28 45Z",
    "long": "M27 50C23 22 36 12 50 12C66 12 77 22 73 50C70 36 62 31 56 22C48 32 32 34 27 50Z",
}
_BEARD = "M29 47C29 68 39 78 50 78C61 78 71 68 71 47C68 56 62 55 50 55C38 55 32 56 29 47Z"
_LINE = 'fill="none" stroke-linecap="round"'


def portrait_svg(portrait: Portrait) -> str:
    hair, skin = _css(portrait.hair_color), _css(portrait.skin_color)
    hair_style = f'fill="{hair}" stroke="{_css(portrait.hair_color, 0.7)}" stroke-width="0.7"'
    shade = _css(portrait.skin_color, 0.85)
    parts = ['<rect width="100" height="100" rx="6" fill="#9cc3d5"/>']
    if portrait.hair == "long":
        parts.append(f'<path d="{_LONG_HAIR}" {hair_style}/>')
    parts += [
        f'<path d="{_SHOULDERS}" fill="{_css(portrait.shirt_color)}"/>',
        f'<path d="{_NECK}" fill="{shade}"/>',
        f'<ellipse cx="50" cy="47" rx="24.5" ry="6" fill="{shade}"/>',
        f'<ellipse cx="50" cy="44" rx="21" ry="27" fill="{skin}"/>',
    ]
    if portrait.beard:
        parts.append(f'<path d="{_BEARD}" {hair_style}/>')
    if portrait.hair in _FRINGES:
        parts.append(f'<path d="{_FRINGES[portrait.hair]}" {hair_style}/>')
    for x in (41, 59):
        parts += [
            f'<ellipse cx="{x}" cy="44" rx="4" ry="2.7" fill="white"/>',
            f'<circle cx="{x}" cy="44" r="2.2" fill="#30221a"/>',
            f'<path d="M{x - 5} 38q5 -3 10 0" {_LINE} stroke-width="1.7" '
            f'stroke="{_css(portrait.hair_color, 0.8)}"/>',
        ]
        if portrait.glasses:
            parts.append(
                f'<rect x="{x - 7.5}" y="38" width="15" height="12.5" rx="4.5" fill="white" '
                'fill-opacity="0.25" stroke="#111" stroke-width="2.2"/>'
            )
    if portrait.glasses:
        parts.append('<path d="M48 43h4M28 42h6M66 42h6" stroke="#111" stroke-width="2"/>')
    lips = 'stroke="#c81e3c" stroke-width="2.4"' if portrait.lipstick else 'stroke="#a55"'
    parts += [
        f'<path d="M47 53q3 2.5 6 0" {_LINE} stroke="{_css(portrait.skin_color, 0.7)}"/>',
        f'<path d="M43 59.5q7 1.5 14 0q-7 8 -14 0Z" fill="white" stroke-linejoin="round" {lips}/>',
    ]
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100">{"".join(parts)}</svg>'


def _css(color: Color, brightness: float = 1.0) -> str:
    return "#" + "".join(f"{round(255 * brightness * channel):02x}" for channel in color)
