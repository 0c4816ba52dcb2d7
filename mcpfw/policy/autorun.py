"""Files that another program runs, or takes commands from, without being asked to."""

from functools import cache

from mcpfw.policy.patterns import PathGlobs

# A folder is listed whole where it can be, since a move can put a prepared folder in its place.
AUTORUN_PATHS = {
    "Version control": """
        .git/* .gitconfig .githooks/* .husky/* .hg/* .hgrc .pre-commit-config.yaml lefthook*.y*ml .lefthook*
    """,
    "Shells": """
        .profile .bashrc .bashrc.d/* .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv .zprofile
        .zlogin .zlogout .oh-my-zsh/* .kshrc .cshrc .tcshrc .login config.fish *profile.ps1 .envrc .direnvrc
        mise.toml .mise.toml .tmux.conf
    """,
    "Editors": """
        .vscode/* .vscode-server/* *.code-workspace code/user/* cursor/user/* .devcontainer/* .devcontainer.json
        .idea/* .zed/* .vim/* .vimrc .exrc .nvim.lua .emacs .emacs.d/* .dir-locals.el
    """,
    "MCP clients": """
        mcp.json .mcp.json mcp_config.json *mcp_settings.json claude_desktop_config.json .claude/* .claude.json
        .cursor/* .gemini/* .codex/* .continue/* .windsurf/* opencode.json*
    """,
    "Login and timers": """
        .config/* .ssh/* .local/bin/* .xprofile .xinitrc .xsession launchagents/* launchdaemons/* programs/startup/*
        crontab crontabs/* cron.d/*
    """,
    "Interpreters and package managers": """
        sitecustomize.py usercustomize.py site-packages/* node_modules/.bin/* .npmrc .yarnrc* .pnpmfile.cjs
        .cargo/config*
    """,
    "CI": ".github .github/workflows/* .github/hooks/* .gitlab-ci.yml .circleci/*",
}


def is_autorun_path(text: str) -> bool:
    """In any of the spellings in which `denied_path_patterns` would find it."""
    return _globs().match(text) is not None


@cache
def _globs() -> PathGlobs:
    return PathGlobs(f"*/{pattern}" for patterns in AUTORUN_PATHS.values() for pattern in patterns.split())
